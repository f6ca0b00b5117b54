"""A2A push notifications."""
