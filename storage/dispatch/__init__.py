"""Getting tasks to agents: tunnels, endpoints, pulling and wakes."""
