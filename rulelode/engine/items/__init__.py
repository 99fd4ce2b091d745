"""From values to items: what a column's values mean, its bins, and how an item reads as a label or SQL."""
