"""Chat with SmolLM2, quantised to 4 bits on loading. Each line of the standard input is a message."""

import sys
from collections.abc import Sequence

from ..common import command_line, opened_context
from .conversation import MODEL, Conversation


def main(arguments: Sequence[str] | None = None) -> None:
    parser = command_line(__doc__, MODEL)
    parser.add_argument("--window", type=int, default=1024, help="how many tokens the chat may take (default: 1024)")
    options = parser.parse_args(arguments)
    with opened_context(options) as context:
        conversation = Conversation(context, options.model, options.window)
        print("Type a message and press Enter. Ctrl+D ends the chat.", file=sys.stderr)
        for message in filter(None, map(str.strip, sys.stdin)):
            try:
                for piece in conversation.reply(message):
                    print(piece, end="", flush=True)
            finally:
                print(flush=True)


if __name__ == "__main__":
    main()
