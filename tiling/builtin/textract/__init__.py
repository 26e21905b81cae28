"""textract: its request, and its plans."""
