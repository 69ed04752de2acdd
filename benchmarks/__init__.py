"""Time webnn-py beside its peers, in CPython and in Chromium. Run `python -m benchmarks --help`."""
