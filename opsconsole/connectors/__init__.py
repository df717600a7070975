"""Importing rows from paged HTTP sources."""
