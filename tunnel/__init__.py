"""The client that runs beside an agent."""
