"""From a graph to a Plan. Nothing here knows a device, or the language that kernels end up in."""
