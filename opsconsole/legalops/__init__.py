"""The legal operations pack: contracts, their deadlines, and tasks."""
