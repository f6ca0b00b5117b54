"""Model providers and HTTP APIs as the gateway sees them: their requests, their usage and their prices."""
