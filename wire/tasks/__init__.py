"""Tasks from opening to end, with their questions, approvals and push notifications."""
