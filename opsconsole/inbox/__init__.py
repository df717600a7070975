"""Signed inbound webhooks: stored once, then handled through the outbox."""
