"""textract."""
