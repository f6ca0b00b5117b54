"""Workspace webhooks: signed news of tasks, runs and addresses."""
