"""Run ONNX models. This needs the extra `webnn-py[onnx]`; `load` and `Model` are its public surface."""

from .model import Model, load

__all__ = ["Model", "load"]
