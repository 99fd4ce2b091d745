-- Input: a list of delimited text files. One row is one line, with every cell as written.
-- Only the separator is sniffed: left to guess, DuckDB would drop lines as comments or preamble.
read_csv(
    $files,
    header = true, all_varchar = true, skip = 0, comment = '', quote = '"', escape = '"',
    union_by_name = true, hive_partitioning = false
)
