"""The `apply` command, which loads a configuration file."""
