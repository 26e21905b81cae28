"""The copy kernel."""
