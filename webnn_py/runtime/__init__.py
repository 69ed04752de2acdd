"""A context's books: its memory, the programs that it has loaded, and the order of its calls."""
