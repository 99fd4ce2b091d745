"""A table's rows as codes, and then as bins."""
