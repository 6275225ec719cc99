"""What every stage shares: errors, progress, threads, text and the names of models."""
