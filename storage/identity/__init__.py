"""Who is who: people, workspaces, addresses and credentials, with sign-in, OAuth and agent cards."""
