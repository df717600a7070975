"""The approval gate: asking, deciding, editing and reminding."""
