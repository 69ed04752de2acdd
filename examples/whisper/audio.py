"""From a WAV file to the log-mel spectrogram that Whisper's encoder reads."""

import wave
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..common import Array


def read_wav(path: Path, rate: int) -> Array:
    """Return a 16-bit WAV file's sound as one channel of `rate` samples a second, between -1 and 1."""
    try:
        with wave.open(str(path)) as file:
            channels, width, source_rate, frames, *_ = file.getparams()
            data = file.readframes(frames)
    except (wave.Error, EOFError) as error:
        raise ValueError(f"{path} is not a PCM WAV file: {str(error) or 'it ends early'}") from None
    if width != 2:
        raise ValueError(f"{path} has {8 * width}-bit samples, but they must be 16-bit")
    samples = np.frombuffer(data, "<i2", len(data) // (2 * channels) * channels).reshape(-1, channels)
    count = len(samples) * rate // source_rate
    if not count:
        raise ValueError(f"{path} holds no sound")
    # Cutting or extending the spectrum resamples without aliasing.
    spectrum = np.fft.rfft(samples.mean(axis=1) / 2**15, norm="forward")
    return np.fft.irfft(spectrum, count, norm="forward")


def log_mel(samples: Array, settings: Mapping[str, Any]) -> Array:
    """Return [bands, frames] for the 30 seconds that Whisper always hears, filled out with silence."""
    size, hop, length = settings["n_fft"], settings["hop_length"], settings["n_samples"]
    if len(samples) > length:
        rate = settings["sampling_rate"]
        raise ValueError(f"the clip lasts {len(samples) / rate:.1f} s, but the limit is {length / rate:g} s")
    centred = np.pad(np.pad(samples, (0, length - len(samples))), size // 2, "reflect")
    frames = sliding_window_view(centred, size)[:length:hop] * np.hanning(size + 1)[:-1]
    power = np.asarray(settings["mel_filters"]) @ (np.abs(np.fft.rfft(frames)) ** 2).T
    levels = np.log10(np.maximum(power, 1e-10))
    return np.asarray((np.maximum(levels, levels.max() - 8) + 4) / 4, np.float32)
