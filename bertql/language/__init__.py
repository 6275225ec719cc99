"""Text to syntax trees: scanning, parsing and completion."""
