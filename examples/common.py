"""What the examples share: their command line, and finding a model's files."""

import argparse
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

import webnn_py as webnn

Array = NDArray[Any]
Weights = Mapping[str, Array]


def command_line(description: str | None, model: str) -> argparse.ArgumentParser:
    """Start a parser with the options that every example has."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "--backend",
        choices=["gpu", "cpu"],
        help="gpu is WGSL on any WebGPU adapter, cpu is NumPy (default: gpu on a hardware adapter, else cpu)",
    )
    parser.add_argument("--model", default=model, help=f"a folder, or a Hugging Face name (default: {model})")
    return parser


@contextmanager
def opened_context(options: argparse.Namespace) -> Iterator[webnn.MLContext]:
    """Make the context that the command line asks for, and report bad input without a traceback."""
    context = webnn.ml.create_context(device_type=options.backend)
    print(f"Running on {context.backend_info.backend}: {context.backend_info.reason}", file=sys.stderr)
    try:
        yield context
    except (OSError, ValueError) as error:
        sys.exit(f"error: {error}")
    finally:
        context.destroy()


def model_file(model: str, name: str) -> Path:
    """Find one of a model's files in a folder, or else on the Hugging Face hub, whose client caches it."""
    if Path(model).is_dir():
        if not (path := Path(model, name)).is_file():
            raise FileNotFoundError(f"the folder {model} has no {name}")
        return path
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import HFValidationError

    try:
        return Path(hf_hub_download(model, name))
    except HFValidationError:
        raise FileNotFoundError(f"{model} is neither a folder nor a Hugging Face name") from None


def load_weights(model: str, architecture: str, telltale: str) -> Weights:
    """Read a model's weights, which must include `telltale`, as those of the architecture do."""
    import ml_dtypes  # noqa: F401 (it gives NumPy the type bfloat16)
    from safetensors import SafetensorError
    from safetensors.numpy import load_file

    path = model_file(model, "model.safetensors")
    try:
        weights = load_file(path)
    except SafetensorError as error:
        raise ValueError(f"{path} is not a safetensors file: {error}") from None
    if telltale not in weights:
        raise ValueError(f"{model} is not a {architecture}: it has no weight named {telltale}")
    return weights
