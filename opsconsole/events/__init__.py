"""Publishing operations' events to subscribers."""
