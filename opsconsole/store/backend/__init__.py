"""Django's PostgreSQL backend, with errors sorted by whether trying again can help."""
