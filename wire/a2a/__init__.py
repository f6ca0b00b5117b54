"""The A2A protocol on the wire."""
