"""A table's columns, and conditions on them, in the SQL of each engine that a model can be exported to."""
