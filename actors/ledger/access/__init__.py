"""Who may use an account, price an address and buy credit."""
