"""Results: the table a query returns, shown, printed and written to files."""
