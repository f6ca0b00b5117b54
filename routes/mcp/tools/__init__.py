"""The tools, by subject. Each is a typed function over a route of the API."""
