"""Stored, ordered and retried deliveries to the outside world: webhooks, push notifications and mail."""
