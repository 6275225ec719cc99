"""What the command line's options and the REPL's commands both accept."""

FORMATS = ("table", "csv", "tsv", "json", "markdown")
PARAMETER_NAME = r"\$?(\w+)"
