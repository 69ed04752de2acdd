"""The graph that every operator lowers to and every backend runs. `webnn_py.core` is its public face."""
