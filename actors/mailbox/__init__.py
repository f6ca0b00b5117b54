"""The address actor, which hands queued tasks to workers."""
