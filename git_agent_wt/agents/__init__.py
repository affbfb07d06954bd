"""The faces for agent clients: the MCP server, hooks and client configuration."""
