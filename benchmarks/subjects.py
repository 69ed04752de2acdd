"""The models and single operators that can be timed, by name."""

from functools import cache
from typing import NamedTuple

import numpy as np

from harness.models import catalog
from harness.models.catalog import Arrays, Model
from harness.models.operators import OPERATORS

from . import quantised
from .published import PUBLISHED, ModelFile

MODELS = ("minilm", "resnet18", "depthwise")
INT8 = ("minilm-int8", "resnet18-int8")
GROUPS = {"models": MODELS, "int8": INT8, "published": tuple(PUBLISHED), "operators": tuple(OPERATORS)}
# The peers that have only some subjects. jax-js lacks the others' operators, and litert.py converts only these.
_SUBJECTS_OF = {"jax-js": (*MODELS, *OPERATORS), "litert": ("resnet18", "resnet18-int8", "depthwise")}

# A float16 result below 8 has steps of up to 2**-8, and a peer may accumulate in float16 too.
_TOLERANCES = {"float32": 1e-3, "float16": 0.05}
# In 8 bits, one value that rounds the other way moves all that follow, so the error is judged as a whole.
_INT8_TOLERANCE = 0.15  # its root mean square, over the outputs' standard deviation


class Subject(NamedTuple):
    """A recipe for a model, small enough to send to another process."""

    name: str
    seeded: bool

    def load(self) -> Model | ModelFile:
        match self.name:
            case "minilm":
                return catalog.minilm(self.seeded)
            case "resnet18":
                return catalog.resnet18(self.seeded)
            case "depthwise":
                return catalog.depthwise()
            case "minilm-int8":
                return quantised.minilm()
            case "resnet18-int8":
                return quantised.resnet18(self.seeded)
        return PUBLISHED[self.name].load() if self.name in PUBLISHED else OPERATORS[self.name]()

    def suits(self, peer: str) -> bool:
        return peer not in _SUBJECTS_OF or self.name in _SUBJECTS_OF[peer]

    def check(self, found: Arrays) -> None:
        check(found, expected(self), in_8_bits=self.name in INT8)


@cache
def expected(subject: Subject) -> Arrays:
    model = subject.load()
    return catalog.reference(model.onnx, model.inputs)


def check(found: Arrays, wanted: Arrays, in_8_bits: bool = False) -> None:
    """Raise unless the outputs are those of onnxruntime's CPU provider."""
    for name, reference in wanted.items():
        errors = found[name].astype(np.float64).reshape(reference.shape) - reference
        if in_8_bits:
            error, allowed = np.sqrt(np.mean(errors**2)), _INT8_TOLERANCE * reference.std()
        else:
            error, allowed = np.abs(errors).max(), _TOLERANCES[reference.dtype.name]
        if not error <= allowed:
            raise ArithmeticError(f"output {name!r} is off by {error:.3g}")
