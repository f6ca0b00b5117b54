"""Actors, supervision, timers and subscriptions. Knows no domain, HTTP or SQL."""
