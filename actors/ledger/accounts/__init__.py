"""Credit accounts: one actor for each address, and everything that moves its money."""
