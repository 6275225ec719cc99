"""What the command line's options and the REPL's commands both accept."""

FORMATS = ("table", "csv", "tsv", "json", "markdown")
PARAMETER_NAME = r"\$?(\w+)"
FIRST_QUERY = 'NEAREST no TO en:"cake" LAYER 7 SHIFT mean'  # to try on the demo store
