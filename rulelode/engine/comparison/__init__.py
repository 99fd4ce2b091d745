"""Comparing learners fairly: each is trained, bins and all, on rows that it is not measured on."""
