"""The `Counter` and its back ends. Their answers add up across any split of the rows."""
