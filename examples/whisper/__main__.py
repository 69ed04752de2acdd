"""Transcribe up to 30 seconds of speech with Whisper. `espeak-ng -w clip.wav "Good morning"` makes a clip."""

from collections.abc import Sequence
from pathlib import Path

from ..common import command_line, opened_context
from .transcriber import MODEL, Transcriber


def main(arguments: Sequence[str] | None = None) -> None:
    parser = command_line(__doc__, MODEL)
    parser.add_argument("clip", type=Path, help="a 16-bit WAV file")
    parser.add_argument("--language", default="en", help="the code of the language spoken (default: en)")
    options = parser.parse_args(arguments)
    with opened_context(options) as context:
        print(Transcriber(context, options.model).transcribe(options.clip, options.language))


if __name__ == "__main__":
    main()
