"""The command line: `python -m wpt run` and `python -m wpt extract`."""

import argparse
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from webnn_py.cli.errors import CommandError
from wpt.checkout import UPSTREAM, Checkout, clone, open_checkout
from wpt.extract import extract
from wpt.manifest import DEVICES
from wpt.run import run

DEFAULT_OUTPUT = Path(__file__).parents[1] / "build/wpt"


def main(arguments: Sequence[str] | None = None) -> int:
    """Return 0 if all went as expected, 1 if a test did not, and 2 if the command could not run."""
    options = _parser().parse_args(arguments)
    try:
        checkout = _checkout(options)
        if options.command == "extract":
            extract(checkout, options.folder)
            return 0
        as_expected = run(
            checkout,
            options.output,
            filters=options.filters,
            devices=options.device or DEVICES,
            expectations_file=options.expectations,
            bundle=options.bundle,
            numpy=options.numpy,
            jobs=options.jobs,
            timeout_multiplier=options.timeout_multiplier,
        )
    except (CommandError, OSError) as error:
        print(f"wpt: {error}", file=sys.stderr)
        return 2
    return 0 if as_expected else 1


def _checkout(options: argparse.Namespace) -> Checkout:
    if options.wpt is None:
        repository, ref = options.repo or UPSTREAM, options.ref or "HEAD"
        print(f"Fetching {ref} of {repository}")
        return clone(repository, ref)
    if options.repo or options.ref:
        raise CommandError("--wpt names a checkout that exists, so --repo and --ref cannot go with it")
    return open_checkout(options.wpt)


def _positive(kind: Callable[[str], float]) -> Callable[[str], float]:
    def positive_number(text: str) -> float:
        if not 0 < (value := kind(text)) <= 1000:
            raise argparse.ArgumentTypeError(f"{text} is not above 0 and at most 1000")
        return value

    return positive_number


def _parser() -> argparse.ArgumentParser:
    source = argparse.ArgumentParser(add_help=False)
    source.add_argument("--wpt", type=Path, metavar="DIR", help="a checkout; by default one is cloned")
    source.add_argument("--repo", metavar="URL", help=f"what to clone (default: {UPSTREAM})")
    source.add_argument("--ref", help="the branch, tag or whole commit hash to clone (default: HEAD)")

    parser = argparse.ArgumentParser("python -m wpt", description="Check webnn-py against web-platform-tests.")
    commands = parser.add_subparsers(dest="command", required=True)

    add = commands.add_parser("run", parents=[source], help="run the tests in Chromium").add_argument
    add("filters", nargs="*", metavar="FILTER", help="run only the tests whose URL contains one of these")
    add("--device", action="append", choices=DEVICES, help="run only this variant; may be repeated")
    add("--numpy", action="store_true", help="force NumPy, in place of WebAssembly and WGSL")
    add("--jobs", type=_positive(int), default=1, metavar="N", help="browsers to run at once (default: 1)")
    add("--output", type=Path, default=DEFAULT_OUTPUT, metavar="DIR", help="for reports (default: build/wpt)")
    add("--expectations", type=Path, metavar="FILE", help="default: the file in wpt/expectations that fits")
    add("--bundle", type=Path, metavar="DIR", help="the polyfill to test (default: bundle the working tree)")
    add("--timeout-multiplier", type=_positive(float), default=6, metavar="X", help="on WPT's (default: 6)")

    add = commands.add_parser("extract", parents=[source], help="write the graph cases as JSON").add_argument
    add("folder", type=Path, help="where to write them")
    return parser


if __name__ == "__main__":
    sys.exit(main())
