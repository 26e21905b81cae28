"""circular_pad."""
