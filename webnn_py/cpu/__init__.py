"""The NumPy backend. `rewrite` needs no NumPy, so that a page can use it while NumPy runs in a worker."""
