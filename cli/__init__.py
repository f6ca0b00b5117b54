"""Commands, settings and the assembly of a node."""
