"""A transactional outbox in PostgreSQL, with leases, retries and circuit breakers."""
