"""Gradient boosting over rules: each rule's conditions are fitted to what the earlier rules got wrong."""
