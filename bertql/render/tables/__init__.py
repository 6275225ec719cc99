"""A result as a table in a terminal or a notebook."""
