"""Agents that keep no tunnel: they are woken, pull their tasks and reply."""
