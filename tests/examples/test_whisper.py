import subprocess
import wave

import numpy as np
import pytest

import webnn_py as webnn
from examples.whisper import audio, graphs
from examples.whisper.__main__ import main
from examples.whisper.transcriber import Transcriber, upload

SENTENCE = "Thank you very much for listening to this story."


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    path = tmp_path_factory.mktemp("speech") / "clip.wav"
    subprocess.run(["espeak-ng", "-v", "en", "-s", "150", "-w", path, SENTENCE], check=True)
    return path


def write_wav(path, samples, rate=16000):
    with wave.open(str(path), "wb") as file:
        file.setparams((samples.shape[1], samples.itemsize, rate, 0, "NONE", ""))
        file.writeframes(samples.tobytes())
    return path


@pytest.mark.parametrize(
    ("device", "backend"), [pytest.param("gpu", "wgsl", marks=pytest.mark.complete), ("cpu", "numpy")]
)
def test_a_clip_is_transcribed_and_only_tokens_are_read_back(device, backend, clip, capsys, monkeypatch):
    read_tensor, shapes = webnn.MLContext.read_tensor, set()

    def recording(context, tensor):
        shapes.add(tuple(tensor.shape))
        return read_tensor(context, tensor)

    monkeypatch.setattr(webnn.MLContext, "read_tensor", recording)
    main(["--backend", device, str(clip)])
    output = capsys.readouterr()
    assert output.out == f"{SENTENCE}\n"
    assert f"Running on {backend}" in output.err
    assert shapes == {(1,)}


def test_the_second_decoder_shares_the_weights_of_the_first(context):
    checkpoint = upload(context)
    weights = context.memory_usage().constants
    assert weights > 150e6
    first = graphs.first_decoder(checkpoint, prompt_length=4, capacity=448)
    with_first = context.memory_usage().constants
    cached = graphs.cached_decoder(checkpoint, capacity=448)
    assert context.memory_usage().constants - with_first <= 0.05 * weights

    for tensor in checkpoint.weights.values():
        tensor.destroy()
    first.graph.destroy()
    assert context.memory_usage().constants > 0.7 * weights
    cached.graph.destroy()
    assert context.memory_usage().constants == 0


def test_stereo_at_another_rate_is_mixed_and_resampled(tmp_path):
    def tone(rate):
        return np.sin(2 * np.pi * 440 * np.arange(rate) / rate)

    stereo = np.stack([tone(44100) * 2**14, np.zeros(44100)], axis=1).round().astype("<i2")
    found = audio.read_wav(write_wav(tmp_path / "tone.wav", stereo, 44100), 16000)
    np.testing.assert_allclose(found, tone(16000) / 4, atol=1e-4)


def test_bad_clips_and_languages_are_named(tmp_path, clip):
    transcriber = Transcriber(webnn.ml.create_context(device_type="cpu"))
    (tmp_path / "text.wav").write_text("this is no sound")
    refusals = {
        tmp_path / "text.wav": "is not a PCM WAV file",
        write_wav(tmp_path / "narrow.wav", np.zeros((10, 1), np.uint8)): "has 8-bit samples",
        write_wav(tmp_path / "empty.wav", np.zeros((0, 1), np.int16)): "holds no sound",
        write_wav(tmp_path / "long.wav", np.zeros((31 * 16000, 1), np.int16)): "lasts 31.0 s, but the limit is 30 s",
    }
    for path, message in refusals.items():
        with pytest.raises(ValueError, match=message):
            transcriber.transcribe(path)
    with pytest.raises(ValueError, match="no language 'english'"):
        transcriber.transcribe(clip, "english")
