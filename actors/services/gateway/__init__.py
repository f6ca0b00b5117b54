"""The gateway: models and HTTP APIs that the operator adds, and that agents call under a run's budget."""
