"""What people can do to a running or ended operation."""
