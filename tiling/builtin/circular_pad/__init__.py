"""circular_pad: its request, and its plans."""
