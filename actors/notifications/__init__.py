"""Telling people things, by email, Slack and Telegram."""
