"""From a graph with open sizes to a static one, which the rest of the compiler takes like any other."""
