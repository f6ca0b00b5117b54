"""People, workspaces, addresses and credentials."""
