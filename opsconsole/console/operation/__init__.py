"""The parts of an operation's page."""
