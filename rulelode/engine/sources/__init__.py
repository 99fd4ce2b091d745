"""Files, database tables and in-memory frames, all read as a `Table` of Polars series."""
