"""Backups, restores, and replaying the journal after one."""
