"""Signing up and in, keys, workspaces and connections, under /api."""
