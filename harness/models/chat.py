"""Text to and from the tokens of language.py's model, and its greedy answer on native onnxruntime."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

from examples.common import Array, model_file
from harness.models.language import MODEL

QUESTION = "What is the capital of France?"
END_OF_TURN = 2


def prompt(question: str = QUESTION) -> list[int]:
    """Return the tokens of a chat of one question, up to where the answer starts."""
    return list(_tokenizer().encode(f"<|im_start|>user\n{question}<|im_end|>\n<|im_start|>assistant\n").ids)


def text(tokens: Sequence[int]) -> str:
    return str(_tokenizer().decode(list(tokens)))


def reference_tokens(path: Path, tokens: Sequence[int]) -> Iterator[int]:
    """Yield the likeliest next token, again and again until the turn ends, from onnxruntime's CPU provider."""
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    logits, cache = next_logits(session, tokens)
    while (token := int(logits.argmax())) != END_OF_TURN:
        yield token
        logits, cache = next_logits(session, [token], cache)


def next_logits(session: Any, tokens: Sequence[int], cache: Sequence[Array] = ()) -> tuple[Array, list[Array]]:
    """Read tokens after those in the cache. Return the scores of the next one, and the new cache."""
    past = [edge for edge in session.get_inputs() if edge.name.startswith("past_key_values")]
    _, heads, _, head_size = past[0].shape
    float_type = np.float16 if past[0].type == "tensor(float16)" else np.float32
    cache = cache or [np.zeros((1, heads, 0, head_size), float_type) for _ in past]
    positions = cache[0].shape[2] + np.arange(len(tokens))
    feeds = {"input_ids": [tokens], "position_ids": [positions], "attention_mask": np.ones((1, positions[-1] + 1))}
    inputs = {name: np.array(values, np.int64) for name, values in feeds.items()}
    logits, *present = session.run(None, inputs | {edge.name: each for edge, each in zip(past, cache, strict=True)})
    return logits[0, -1], present


def _tokenizer() -> Any:
    return Tokenizer.from_file(model_file(MODEL, "tokenizer.json")).compile()
