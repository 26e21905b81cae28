"""The built-in ops: one folder an op, with its reference, core program and source."""
