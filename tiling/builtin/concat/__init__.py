"""Join tensors along an axis."""
