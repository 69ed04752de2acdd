"""The Python end of the JavaScript shim. Only for Pyodide."""
