"""Declared tools that call HTTP services."""
