"""Money: accounts and their holds, run budgets, merchants, and buying credit."""
