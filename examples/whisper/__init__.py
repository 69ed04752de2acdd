"""Speech to text with Whisper: three graphs that share weights, and a cache that stays on the device."""
