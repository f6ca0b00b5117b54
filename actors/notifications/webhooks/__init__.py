"""A workspace's webhooks."""
