"""Export a folder that is laid out as the hub's ONNX models are, for transformers.js to load as a local model."""
