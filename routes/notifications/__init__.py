"""Telling people and their systems what happened: email, Slack, Telegram and workspace webhooks."""
