"""Each person's own Telegram bot."""
