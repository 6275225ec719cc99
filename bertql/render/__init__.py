"""Results for people and programs: tables, files and figures."""
