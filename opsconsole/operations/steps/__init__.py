"""Sending steps, and finding out what became of them."""
