"""From counts to rule tables: the two search engines, ranking, and the coverage step."""
