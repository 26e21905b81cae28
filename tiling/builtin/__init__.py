"""The built-in ops' requests, knobs and plans: one module or folder an op, and what they share."""
