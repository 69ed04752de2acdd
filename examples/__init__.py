"""Real models, built from their safetensors with the Python builder. Run `python -m examples.NAME`."""
