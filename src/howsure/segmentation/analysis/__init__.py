"""From maps to numbers. Everything here takes and returns NumPy arrays."""
