"""What one kernel may do."""

from typing import NamedTuple

# One invocation's loops must end within 65,535 iterations in all, or lavapipe cuts them short without a word. The
# same bounds keep a float32 sum accurate on any target.
LONGEST_LOOP = 4096
LONGEST_PRODUCT = 16384
LONGEST_UNROLLED = 27


class Limits(NamedTuple):
    """The limits that depend on the target."""

    buffer_bytes: int
    window_bytes: int  # A larger buffer takes one binding for each window of this size.
    bindings: int
    instructions: int  # for one element of a kernel, by `work.instructions`
    fuse: bool = True  # off, every computed node gets a buffer: for tests of fusion
    total_bytes: int = 2**63  # of all of a routine's buffers
    writes_pieces: bool = False  # whether a kernel can write its result as a piece of a larger one
