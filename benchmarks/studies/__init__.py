"""The experiments that `benchmarks.papers` runs, one to a file."""
