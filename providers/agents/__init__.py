"""Ways to run a task on an agent."""
