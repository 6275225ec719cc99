"""The only package that imports lancedb: the catalog, tables and stored results."""
