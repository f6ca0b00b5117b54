"""Merchants: one actor each, with its offers, keys and webhook."""
