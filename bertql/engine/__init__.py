"""Binding: names, operands, layers and shifts, all checked before any model loads."""
