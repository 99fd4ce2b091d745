"""From itemsets to association rules, and what is done with mined runs: storing, recounting, recommending."""
