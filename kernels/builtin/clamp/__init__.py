"""clamp."""
