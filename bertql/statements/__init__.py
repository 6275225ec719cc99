"""Running statements: one module per kind."""
