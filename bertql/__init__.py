"""bertql."""
