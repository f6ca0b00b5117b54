"""A2A push notifications: the events of a task, posted to where its sender asks."""
