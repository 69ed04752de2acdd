"""Operators beyond the standard's, as builder subclasses. None is loaded unless it is asked for."""
