"""The DuckDB file that keeps runs as tables, and the private scratch database that work runs in."""
