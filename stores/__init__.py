"""Store recipes and the demo text, shipped as package data."""
