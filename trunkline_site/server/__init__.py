"""Running the ASGI app under daphne or uvicorn, and what a server does between requests."""
