"""Computing notice deadlines."""
