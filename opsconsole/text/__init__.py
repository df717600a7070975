"""Comparing and searching text."""
