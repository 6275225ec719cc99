"""Charts, in the terminal and as files."""
