"""Subgroup discovery (Klösgen 1996; Wrobel 1997): where a rate or a number stands out, and whether that holds."""
