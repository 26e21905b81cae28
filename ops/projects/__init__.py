"""The loader of CANN operator projects."""
