"""The OAuth server: pairing by the device flow, the code flow, and sign-ins that Clerk and AgentID vouch for."""
