"""Checking that the stored log is as it was written."""
