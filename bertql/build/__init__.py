"""Builds: the counting pass, the encoding pass and their checkpoints."""
