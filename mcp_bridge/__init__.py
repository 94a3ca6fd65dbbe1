"""/mcp: the operations as tools of the official MCP SDK."""
