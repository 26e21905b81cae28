"""select_with_bytes_mask."""
