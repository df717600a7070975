"""Searching the audit log, and showing it in plain words."""
