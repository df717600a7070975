"""Purging, erasure and legal holds."""
