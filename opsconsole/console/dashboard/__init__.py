"""The charts and panels on Home."""
