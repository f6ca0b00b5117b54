"""The A2A surface of each address."""
