"""The models that tests and benchmarks run, and the ways to write and run them."""
