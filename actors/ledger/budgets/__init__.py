"""Run budgets: what one workspace may spend in a task and in all that is delegated from it."""
