"""From a source to baskets, and from baskets to itemsets. Baskets are never made dense."""
