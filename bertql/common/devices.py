"""The names of the devices that a model can run on. Loads nothing."""

DEVICES = ("cpu", "cuda", "mps")
