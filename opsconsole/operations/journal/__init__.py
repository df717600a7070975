"""A log of calls on disk, which outlives a restore of the database."""
