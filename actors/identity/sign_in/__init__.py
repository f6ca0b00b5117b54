"""Signing up and signing in: passwords, links, invitations, API keys and outside accounts."""
