"""A pack that breaks the console on purpose, to show that the chaos run notices."""
