"""The sizes that kernels use on each class of adapter. docs/performance.md says where they were measured."""

from typing import NamedTuple


class Tile(NamedTuple):
    """How a workgroup shares out a piece of a matrix product."""

    rows: int  # that one invocation keeps in registers
    columns: int  # likewise; a multiple of 4
    down: int  # invocations along the rows
    across: int  # and along the columns
    depth: int = 0  # terms staged in workgroup memory at a time; with 0, each invocation loads its own


class Tuning(NamedTuple):
    tiles: tuple[Tile, ...]  # largest first
    skinny: Tile  # for a product with few rows
    workgroup_size: int
    elements: int  # that an invocation of a map computes, at most
    row_lanes: int  # invocations that share a reduction, at most
    occupancy: int  # invocations that keep the device busy; a product with fewer is split along its sum
    largest_workgroup: int = 256


TUNINGS = {
    "hardware": Tuning((Tile(8, 8, 16, 16, 8), Tile(4, 4, 8, 8, 16)), Tile(4, 4, 1, 64), 128, 4, 128, 2**15),
    # A CPU pays for each lane of each load, and dearly for barriers. Rows are the same across a workgroup, which
    # turns their loads into broadcasts.
    "software": Tuning((Tile(16, 4, 1, 32),), Tile(4, 4, 1, 32), 64, 8, 1, 1),
}
