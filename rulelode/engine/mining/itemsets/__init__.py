"""The searches for frequent, closed and maximal itemsets."""
