"""The Python end of the JavaScript shim."""
