"""Hosted addresses: making them, and the API of the agents that operate them."""
