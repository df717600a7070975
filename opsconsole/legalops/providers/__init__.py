"""Payments and signatures, which a service that an admin names carries out."""
