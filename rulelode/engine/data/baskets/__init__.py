"""Each layout of a source as baskets."""
