"""The task actor and the operations on tasks."""
