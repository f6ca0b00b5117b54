"""Agent cards, as the node shows and signs them."""
