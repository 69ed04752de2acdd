"""The models and single operators that can be timed, by name."""

from functools import cache
from typing import NamedTuple

import numpy as np

from harness.models import catalog
from harness.models.catalog import Arrays, Model
from harness.models.operators import OPERATORS

MODELS = ("minilm", "resnet18", "depthwise")
GROUPS = {"models": MODELS, "operators": tuple(OPERATORS)}

# A float16 result below 8 has steps of up to 2**-8, and a peer may accumulate in float16 too.
_TOLERANCES = {"float32": 1e-3, "float16": 0.05}


class Subject(NamedTuple):
    """A recipe for a model, small enough to send to another process."""

    name: str
    seeded: bool

    def load(self) -> Model:
        if self.name == "minilm":
            return catalog.minilm(self.seeded)
        if self.name == "resnet18":
            return catalog.resnet18(self.seeded)
        return catalog.depthwise() if self.name == "depthwise" else OPERATORS[self.name]()


@cache
def expected(subject: Subject) -> Arrays:
    model = subject.load()
    return catalog.reference(model.onnx, model.inputs)


def check(found: Arrays, wanted: Arrays) -> None:
    """Raise unless the outputs are those of onnxruntime's CPU provider."""
    for name, reference in wanted.items():
        error = np.abs(found[name].astype(np.float64).reshape(reference.shape) - reference).max()
        if not error <= _TOLERANCES[reference.dtype.name]:
            raise ArithmeticError(f"output {name!r} is off by {error:.3g}")
