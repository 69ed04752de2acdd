"""What differs between CPython and a page."""
