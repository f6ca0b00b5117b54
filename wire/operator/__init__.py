"""Looking after a node: its health, its checks and its repairs."""
