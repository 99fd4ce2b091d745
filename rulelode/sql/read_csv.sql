-- Inputs: a delimited text file, and the names in its header. One row is one line, with every cell as written.
-- Nothing is sniffed: left to guess, DuckDB drops lines as comments, or reads a malformed file as one column.
FROM read_csv($file, columns = {$columns}, delim = $separator, new_line = $line_end, header = $header,
    auto_detect = false, parallel = $parallel,
    quote = '"', escape = '"', hive_partitioning = false, compression = 'none')
