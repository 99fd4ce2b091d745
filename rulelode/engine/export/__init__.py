"""A model for use elsewhere: as one SELECT, or as a file of plain data."""
