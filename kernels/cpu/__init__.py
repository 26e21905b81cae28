"""Runs Ascend C on the host's CPU, and finds what would go wrong on an NPU."""
