"""What `perf stat` prints, read into reports."""
