"""Who may do what. Every access rule lives in this package."""
