"""The only code that holds training rows. It answers with counts, which add across any split of the rows."""
