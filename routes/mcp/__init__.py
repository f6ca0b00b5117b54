"""The node as a server of MCP tools."""
