"""Real money in. An account owns its top-ups, and a reconciler for each one talks to Stripe and Link."""
