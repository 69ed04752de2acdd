"""Load Whisper onto a context, and decode greedily."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from tokenizers import Tokenizer

from webnn_py import MLContext, MLTensor

from ..common import Array, load_weights, model_file
from . import audio, graphs

MODEL = "openai/whisper-tiny"
_PROMPT = ("<|startoftranscript|>", "<|{language}|>", "<|transcribe|>", "<|notimestamps|>")


def upload(context: MLContext, model: str = MODEL) -> graphs.Checkpoint:
    """Put each weight on the device once, for all the graphs."""
    arrays = load_weights(model, "Whisper model", "model.decoder.embed_tokens.weight")
    weights = {name: context.create_constant_tensor(array) for name, array in arrays.items()}
    return graphs.Checkpoint(context, json.loads(model_file(model, "config.json").read_bytes()), weights)


class Transcriber:
    def __init__(self, context: MLContext, model: str = MODEL) -> None:
        self._context = context
        self._tokenizer = Tokenizer.from_file(model_file(model, "tokenizer.json")).compile()
        self._sound = json.loads(model_file(model, "preprocessor_config.json").read_bytes())
        checkpoint = upload(context, model)  # The graphs keep alive what they need of it.
        self._capacity, self._end = (checkpoint.config[key] for key in ("max_target_positions", "eos_token_id"))
        self._encoder = graphs.encoder(checkpoint)
        self._first = graphs.first_decoder(checkpoint, len(_PROMPT), self._capacity)
        self._cached = graphs.cached_decoder(checkpoint, self._capacity)

    def transcribe(self, path: Path, language: str = "en") -> str:
        """Return what is said in a WAV file of up to 30 seconds."""
        prompt = [self._tokenizer.token_to_id(token.format(language=language)) for token in _PROMPT]
        known = [token for token in prompt if token is not None]
        if known != prompt:
            raise ValueError(f"the model has no language {language!r}: give a code such as en or fr")
        mel = audio.log_mel(audio.read_wav(path, self._sound["sampling_rate"]), self._sound)
        return self._tokenizer.decode(list(self._decode(mel, known))).strip()

    def _decode(self, mel: Array, prompt: Sequence[int]) -> Iterator[int]:
        """After the spectrogram, only token numbers and positions cross between Python and the device."""
        context = self._context
        spectrogram = context.create_tensor(data_type="float32", shape=mel.shape, writable=True)
        context.write_tensor(spectrogram, mel)
        encoded = self._outputs(self._encoder)
        context.dispatch(self._encoder.graph, {"mel": spectrogram}, encoded)

        tokens, position = (
            context.create_tensor(data_type="int32", shape=[size], writable=True) for size in (len(prompt), 1)
        )
        context.write_tensor(tokens, prompt)
        state = self._outputs(self._first)
        context.dispatch(self._first.graph, {**encoded, "tokens": tokens}, state)

        spare = self._outputs(self._cached)
        for index in range(len(prompt), self._capacity):
            (token,) = context.read_tensor(state["token"])
            if token == self._end:
                return
            yield int(token)
            context.write_tensor(position, [index])
            inputs = {**state, "position": position}
            inputs["tokens"] = inputs.pop("token")
            context.dispatch(self._cached.graph, inputs, spare)
            # A tensor cannot be both an input and an output, so two sets of them take turns.
            state, spare = state | spare, {name: state[name] for name in spare}

    def _outputs(self, built: graphs.Built) -> dict[str, MLTensor]:
        return {
            name: self._context.create_tensor(data_type=y.data_type, shape=y.shape, readable=name == "token")
            for name, y in built.outputs.items()
        }
