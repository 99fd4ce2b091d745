"""Why a number moved between two sets of rows, or what changed in baskets."""
