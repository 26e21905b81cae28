"""view_copy: its request, and its plans."""
