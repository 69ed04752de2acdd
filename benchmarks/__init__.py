"""Time webnn-py beside onnxruntime, in CPython and in Chromium. Run `python -m benchmarks --help`."""
