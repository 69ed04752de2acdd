"""The sizes that kernels use on each class of adapter. docs/performance.md says where they were measured."""

from typing import NamedTuple


class Tile(NamedTuple):
    """How a workgroup shares out a piece of a matrix product."""

    rows: int  # that one invocation keeps in registers
    columns: int  # likewise; a multiple of 4
    down: int  # invocations along the rows
    across: int  # and along the columns
    depth: int = 0  # terms staged in workgroup memory at a time; with 0, each invocation loads its own

    @property
    def workgroup_bytes(self) -> int:
        """The most that its staged operands take, each line with a quad of padding."""
        lines = self.rows * self.down + self.columns * self.across
        return lines * (self.depth + 4) * 4 if self.depth else 0

    def within(self, invocations: int, workgroup_bytes: int) -> "Tile":
        """Halve the workgroup until it fits. A lone invocation has nobody to stage operands for."""
        tile = self
        while tile.down * tile.across > invocations or tile.workgroup_bytes > workgroup_bytes:
            if tile.down == tile.across == 1:
                return tile._replace(depth=0)
            taller = tile.down >= tile.across
            tile = tile._replace(down=tile.down // 2) if taller else tile._replace(across=tile.across // 2)
        return tile


class Tuning(NamedTuple):
    tiles: tuple[Tile, ...]  # largest first
    skinny: Tile  # for a product with few rows
    workgroup_size: int
    elements: int  # that an invocation of a map computes, at most
    row_lanes: int  # invocations that share a reduction, at most
    occupancy: int  # invocations that keep the device busy; a product with fewer is split along its sum
    largest_workgroup: int = 256
    workgroup_bytes: int = 2**14  # of workgroup memory, at most
    # A watchdog ends a submit that takes a few seconds, and the device with it; nothing else can stop one. This is a
    # third of a second's work for a GPU that manages 25 billion multiply-adds in one.
    submit_work: int = 2**33

    def within(self, invocations: int, workgroup_bytes: int) -> "Tuning":
        """Shrink to a device's limits on one workgroup, leaving each invocation room to share a quad."""
        workgroup_bytes = min(workgroup_bytes, self.workgroup_bytes)
        largest = 1 << min(invocations, self.largest_workgroup, workgroup_bytes // 16).bit_length() - 1
        return self._replace(
            tiles=tuple(tile.within(largest, workgroup_bytes) for tile in self.tiles),
            skinny=self.skinny.within(largest, workgroup_bytes),
            workgroup_size=min(self.workgroup_size, largest),
            row_lanes=min(self.row_lanes, largest),
            largest_workgroup=largest,
            workgroup_bytes=workgroup_bytes,
        )


TUNINGS = {
    "hardware": Tuning((Tile(8, 8, 16, 16, 8), Tile(4, 4, 8, 8, 16)), Tile(4, 4, 1, 64), 128, 4, 128, 2**15),
    # A CPU pays for each lane of each load, and dearly for barriers. Rows are the same across a workgroup, which
    # turns their loads into broadcasts.
    "software": Tuning((Tile(16, 4, 1, 32),), Tile(4, 4, 1, 32), 64, 8, 1, 1, submit_work=2**30),
}
