"""select_with_bytes_mask: its request, and its plans."""
