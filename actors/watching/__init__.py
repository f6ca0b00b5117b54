"""The activity log, and everything that is read from it: live events, runs, search and conversations."""
