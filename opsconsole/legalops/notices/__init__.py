"""Notices to a counterparty: the tools that mail them, and the record of their service."""
