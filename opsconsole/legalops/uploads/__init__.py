"""Registers that come through the browser: kept, previewed, then imported by a worker."""
