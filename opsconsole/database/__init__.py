"""Checking, migrating and granting rights on the database at start."""
