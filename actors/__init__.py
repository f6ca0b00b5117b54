"""The domain: every decision and every mutation."""
