"""The core: an operation's way from proposal through approval to outcome."""
