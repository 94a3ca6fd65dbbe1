"""The HTTP API on the agents' port: routing, the DRF views, the browsable pages and OpenAPI."""
