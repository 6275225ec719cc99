"""The command line, the REPL and result rendering."""
