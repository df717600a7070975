"""Accepting agents' proposals."""
