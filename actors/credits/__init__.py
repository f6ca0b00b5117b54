"""Credit accounts: one actor an address, and everything that moves its money."""
