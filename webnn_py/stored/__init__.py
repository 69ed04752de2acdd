"""The stored form of a graph, which exports and the graph cache share."""
