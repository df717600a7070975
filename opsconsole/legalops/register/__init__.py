"""Reading a contract register, from bytes to stored contracts."""
