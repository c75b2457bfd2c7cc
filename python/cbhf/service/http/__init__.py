"""The HTTP API: a FastAPI application, and the server that runs it."""
