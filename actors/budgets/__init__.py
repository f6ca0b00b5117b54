"""Run budgets: what one workspace may spend in a task and all below it."""
