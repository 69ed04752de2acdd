"""The players, which run a Plan's routines on a device and make no decisions."""
