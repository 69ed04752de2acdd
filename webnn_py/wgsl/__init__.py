"""The compiler's GPU target: its templates, and the printer of WGSL."""
