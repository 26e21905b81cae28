"""Pad a tensor with a constant, with its mirror image or with its edge."""
