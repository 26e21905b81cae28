"""Tilings of our copy kernel, which moves a list of strided boxes."""
