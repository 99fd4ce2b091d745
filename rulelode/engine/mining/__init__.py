"""From a `Dataset` to a `RuleSet`: searches, constraints, filters and ranking."""
