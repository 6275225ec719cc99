"""The Python interface: connections and results."""
