"""The WebAssembly SIMD target: templates for a CPU, and the encoder."""
