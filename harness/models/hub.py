"""Folders that are laid out as the hub's ONNX models are."""

import json
import shutil
from pathlib import Path
from typing import Any

from examples.common import model_file
from harness.models import language
from harness.models.catalog import MINILM_ONNX

_TOKENIZER = ("config.json", "tokenizer.json", "tokenizer_config.json")


def minilm(folder: Path) -> Path:
    return _copied(MINILM_ONNX, folder, *_TOKENIZER, "onnx/model_quantized.onnx")


def whisper(folder: Path) -> Path:
    models = "onnx/encoder_model_quantized.onnx", "onnx/decoder_model_merged_quantized.onnx"
    settings = "generation_config.json", "preprocessor_config.json"
    return _copied("Xenova/whisper-tiny.en", folder, *_TOKENIZER, *settings, *models)


def smollm2(folder: Path, layers: int = language.LAYERS) -> Path:
    _copied(language.MODEL, folder, *_TOKENIZER, "generation_config.json")
    config = json.loads((folder / "config.json").read_text())
    write_json(folder, config=config | {"num_hidden_layers": layers})
    shutil.copyfile(language.smollm2("q4", layers), folder / "onnx/model_q4.onnx")
    return folder


def write_json(folder: Path, **files: Any) -> None:
    (folder / "onnx").mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / f"{name}.json").write_text(json.dumps(content))


def _copied(model: str, folder: Path, *names: str) -> Path:
    (folder / "onnx").mkdir(parents=True, exist_ok=True)
    for name in names:
        shutil.copyfile(model_file(model, name), folder / name)
    return folder
