"""view_copy."""
