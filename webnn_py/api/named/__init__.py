"""Named dimensions. A call on an operand that has one is recorded, and made again once there are sizes."""
