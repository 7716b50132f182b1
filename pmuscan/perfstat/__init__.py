"""What `perf stat` prints, read into reports, and written from them."""
