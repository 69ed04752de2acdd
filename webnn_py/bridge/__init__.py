"""The Python end of the JavaScript shim, and both ends of its NumPy worker. Only for Pyodide."""
