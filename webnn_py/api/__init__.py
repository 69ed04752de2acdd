"""WebNN's interfaces: validation and lifetimes, over a backend."""
