"""OAuth clients and their grants, pairing, Clerk and AgentID."""
