"""Chat with SmolLM2, in 4-bit weights."""
