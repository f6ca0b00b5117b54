"""The OAuth server, its consent pages and pairing."""
