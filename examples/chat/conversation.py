"""Turns of a chat in the model's ChatML format."""

import json
from collections.abc import Iterator

import numpy as np
from tokenizers import Tokenizer

from webnn_py import MLContext

from ..common import model_file
from .decoder import Decoder

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SYSTEM = "You are a helpful AI assistant named SmolLM, trained by Hugging Face"
PENALTY = 0.4
_INCOMPLETE = "\N{REPLACEMENT CHARACTER}"


class Conversation:
    def __init__(self, context: MLContext, model: str = MODEL, capacity: int = 1024) -> None:
        if capacity < 1:
            raise ValueError(f"the context window must hold at least one token, not {capacity}")
        description = json.loads(model_file(model, "tokenizer.json").read_bytes())
        marks = {token["content"]: token["id"] for token in description["added_tokens"]}
        if not {"<|im_start|>", "<|im_end|>"} <= marks.keys():
            raise ValueError(f"{model} is not a chat model: it lacks the tokens <|im_start|> and <|im_end|>")
        self._start, self._end = marks["<|im_start|>"], marks["<|im_end|>"]
        # Without its added tokens, the tokenizer reads a mark that the user types as plain text.
        self._tokenizer = Tokenizer.from_str(json.dumps(description | {"added_tokens": []})).compile()
        self._decoder, self._capacity = Decoder(context, model, capacity), capacity
        self.tokens = [self._start, *self._encode(f"system\n{SYSTEM}")]
        """Everything said so far. The last turn is left open, so that a reply can be abandoned at any token."""

    def reply(self, message: str) -> Iterator[str]:
        """Yield the answer in pieces. Raises ValueError when the context window is full."""
        prompt = [*self.tokens, *self._next_turn(f"user\n{message}"), *self._next_turn("assistant\n")]
        self._check_room(prompt)
        self.tokens = list(prompt)
        pending: list[int] = []  # A character may take several tokens.
        while (token := self._choose(self.tokens[len(prompt) :])) != self._end:
            self.tokens.append(token)
            pending.append(token)
            if not (text := self._tokenizer.decode(pending)).endswith(_INCOMPLETE):
                pending.clear()
                yield text
            self._check_room(self.tokens)

    def _choose(self, reply: list[int]) -> int:
        """Take the likeliest token, less a penalty for each use in the reply: so small a model otherwise loops."""
        scores = self._decoder.logits(self.tokens)
        np.subtract.at(scores, reply, PENALTY)
        return int(scores.argmax())

    def _next_turn(self, text: str) -> list[int]:
        return [self._end, *self._encode("\n"), self._start, *self._encode(text)]

    def _encode(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text).ids)

    def _check_room(self, tokens: list[int]) -> None:
        if len(tokens) > self._capacity:
            raise ValueError(f"the context window of {self._capacity} tokens is full: start again with more --window")
