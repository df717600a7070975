"""Masking personal, confidential and secret arguments."""
