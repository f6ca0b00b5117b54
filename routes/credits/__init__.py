"""The credits API, under /v1."""
