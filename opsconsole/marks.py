"""Which arguments are personal, confidential or secret."""
