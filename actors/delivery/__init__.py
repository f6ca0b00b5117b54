"""The one delivery engine: stored, ordered and retried deliveries to the outside world."""
