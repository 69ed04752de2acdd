"""What a test did, in wptreport's terms."""

from typing import NamedTuple

from wpt.manifest import Test


class Subtest(NamedTuple):
    name: str
    status: str  # PASS, FAIL, TIMEOUT, NOTRUN or PRECONDITION_FAILED
    message: str = ""


class Result(NamedTuple):
    test: Test
    status: str  # OK, ERROR, TIMEOUT, CRASH or PRECONDITION_FAILED
    message: str = ""
    subtests: tuple[Subtest, ...] = ()
    contexts: tuple[tuple[str, str], ...] = ()  # the device that was asked for, and the backend that came
    seconds: float = 0


class Machine(NamedTuple):
    """The browser and its WebGPU adapter, as the browser itself describes them."""

    browser: str
    adapter: str
    software: bool
    numpy: bool = False  # whether the run forces NumPy

    def backend_for(self, device: str) -> str:
        """The backend that a request for this device must get here."""
        if self.numpy and device != "GPUDevice":
            return "numpy"
        return "wasm" if device == "cpu" or (self.software and device not in ("gpu", "GPUDevice")) else "wgsl"
