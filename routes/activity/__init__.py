"""The activity log, and what is read from it: live events, runs, search and conversations."""
