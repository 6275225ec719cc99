"""One module per query verb."""
