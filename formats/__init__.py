"""The files that users bring and take: workload files, profiles, exports and the header."""
