"""A compiled graph as files: the format that exports and the graph cache share, and the folder of an export."""
