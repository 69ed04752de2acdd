"""A pure function from a graph and a device's limits to a Plan of WGSL kernels. It needs no device."""
