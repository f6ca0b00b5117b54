"""People and tasks: answers, approvals, forms, alerts and wait policies."""
