"""What every job stands on: the memory limit, threads, temporary files, partitions and compiling."""
