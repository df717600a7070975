"""Metrics, logs and background checks of the audit log."""
