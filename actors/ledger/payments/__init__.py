"""Buying credit with real money, through Stripe and Link."""
