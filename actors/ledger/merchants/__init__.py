"""Merchants, their offers, their keys and their webhooks."""
