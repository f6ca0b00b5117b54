"""Money, the ledger's vocabulary, and the shapes of the credits API."""
