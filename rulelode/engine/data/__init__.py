"""From a source to a `Dataset`: rows or baskets, in partitions, in terms of `Items`."""
