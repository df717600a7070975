"""Fast database access: actions collect rows in a `Change`, and one statement writes them all."""
