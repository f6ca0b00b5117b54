"""Metered services: hold, call the provider, then capture or release."""
