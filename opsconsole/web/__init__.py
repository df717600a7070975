"""The ASGI application, uploads and health checks."""
