"""What `up --demo` plays: a small company, stand-ins for its outside services, and a day of its work."""
