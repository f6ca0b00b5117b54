"""Who may do what with addresses, workspaces and OAuth grants, and the rules that routes name."""
