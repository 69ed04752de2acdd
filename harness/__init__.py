"""What the tests, the WPT runner and the benchmarks share. Not part of the package."""
