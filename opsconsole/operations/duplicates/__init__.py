"""Finding proposals that repeat earlier ones."""
