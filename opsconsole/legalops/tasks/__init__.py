"""Creating and changing tasks on contracts."""
