"""Fourier transforms, as products with a table. The last axis holds a real part, and perhaps an imaginary one."""

import numpy as np

from webnn_py import NotSupportedError

from ..tensor import Tensor
from .declare import Flag, maps

_LONGEST = 4096  # the table grows with the square of the length


@maps("DFT", since=20, widen=True)
def dft(x: Tensor, length: int | None = None, axis: int = -2, /, *, inverse: Flag = 0, onesided: Flag = 0) -> Tensor:
    to_real = inverse and onesided
    length = int(length or (2 * (x.shape[axis] - 1) if to_real else x.shape[axis]))
    if length > _LONGEST:
        raise NotSupportedError(f"a transform of {length} points is longer than {_LONGEST}")
    half = length // 2 + 1
    given, wanted = int(min(x.shape[axis], half if to_real else length)), half if onesided and not inverse else length
    turns = np.outer(np.arange(given), np.arange(wanted)) % length / length
    roots = np.exp((2j if inverse else -2j) * np.pi * turns).round(15)
    if to_real:  # all but the first and the middle frequency stand for their mirror images too
        roots[1 : (length + 1) // 2] *= 2
    table = np.stack([roots, 1j * roots], 1)[:, : x.shape[-1], :, None].view(np.float64)[..., : 1 if to_real else 2]
    signals = x.narrow(axis, 0, given).move_axis(axis, -2)
    spectra = signals.reshape(-1, given * x.shape[-1]) @ x.constant(table.reshape(given * x.shape[-1], -1))
    spectra = spectra / length if inverse else spectra
    return spectra.reshape(*signals.shape[:-2], wanted, -1).move_axis(-2, axis)


@maps("DFT", widen=True)
def dft_along_attribute(
    x: Tensor, length: int | None = None, /, *, axis: int = 1, inverse: Flag = 0, onesided: Flag = 0
) -> Tensor:
    return dft(x, length, axis, inverse=inverse, onesided=onesided)


@maps("STFT", widen=True)
def stft(
    x: Tensor, step: int, window: Tensor | None = None, length: int | None = None, /, *, onesided: Flag = 1
) -> Tensor:
    length = int(length or (window.size if window else x.shape[1]))
    starts = x.target.counted((x.shape[1] - length) // step + 1, 0, step)
    places = starts.known[:, None] + np.arange(length) if starts.at_hand else starts.reshape(-1, 1) + np.arange(length)
    frames = x.reshape(*x.shape[:2], -1).take(places, 1)
    return dft(frames * window.reshape(-1, 1) if window else frames, onesided=onesided)
