"""What a harness runs: hooks, the MCP relay, and `listen --exec`."""
