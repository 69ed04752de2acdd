"""Time webnn-py beside its peers, check every side's outputs, and print medians, spreads and ratios.

A ratio is ours over that of the peer that is best at that figure. A steady figure is the median of the rounds, give
or take half their range. The exit status is 1 if one of our runs failed or gave wrong outputs. A peer that
cannot run a model does not change it.
"""

import argparse
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import get_args

from harness.models.language import LAYERS, Precision
from webnn_py.wgsl.tuning import TUNINGS

from . import kernels, paths, report
from .subjects import GROUPS, Subject


def main(arguments: Sequence[str]) -> int:
    parser = _parser()
    options = parser.parse_args(arguments)
    options.paths = list(dict.fromkeys(options.paths))
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    if not 1 <= options.layers <= LAYERS:
        parser.error(f"--layers must be from 1 to {LAYERS}")
    if options.cached and options.cached < 3:
        parser.error("--cached must be 0, or at least 3")
    if options.baseline and not (options.baseline / "auto.mjs").is_file():
        parser.error(f"--baseline needs a folder from `webnn-py bundle`, but {options.baseline} has no auto.mjs")
    names = dict.fromkeys(name for chosen in options.subjects for name in GROUPS.get(chosen, [chosen]))
    subjects = [Subject(name, options.seeded) for name in names]
    settings = paths.Settings(
        subjects,
        options.rounds,
        options.peers,
        options.tunings,
        options.baseline,
        options.precisions,
        options.layers,
        options.cached,
    )
    if options.tunings and "native-gpu" not in options.paths:
        parser.error("--tunings applies to native-gpu, which is not among the paths")
    if options.profile:
        if not set(options.paths) <= set(paths.NATIVE):
            parser.error(f"--profile needs --paths {' or '.join(paths.NATIVE)}")
        _profile(options.paths, settings)
        return 0

    print(f"{report.machine()}\n")
    options.output.mkdir(parents=True, exist_ok=True)
    command = shlex.join(["python", "-m", "benchmarks", *arguments])
    sections = []
    for section in paths.measure(options.paths, settings):
        sections.append(section)
        print(report.as_markdown(section), flush=True)
        (options.output / "results.json").write_text(report.as_json(sections, command))
    if not options.no_chart:
        from . import chart

        chart.draw(sections, options.output / "chart.png")
    return int(any(section.failures for section in sections))


def _profile(chosen: Sequence[str], settings: paths.Settings) -> None:
    for path in chosen:
        for tuning in paths.tunings_for(path, settings):
            for subject in settings.subjects:
                print(kernels.profile(subject, paths.NATIVE[path], tuning))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)

    def several(flag: str, choices: Sequence[str], default: Sequence[str], purpose: str) -> None:
        text = f"{purpose}: {', '.join(choices)}"
        parser.add_argument(flag, nargs="+", choices=choices, default=default, metavar="NAME", help=text)

    subjects = [*GROUPS, *(name for group in GROUPS.values() for name in group)]
    several("--paths", paths.PATHS, paths.PATHS, "the benchmarks to run (default: all)")
    several("--subjects", subjects, ["models"], "what the native, browser and export paths time (default: models)")
    several("--peers", paths.PEERS, paths.PEERS, "whom to compare with, where they apply (default: all)")
    several("--precisions", get_args(Precision), get_args(Precision), "of the language model (default: both)")
    several("--tunings", list(TUNINGS), [], "run native-gpu once with each of these, whatever the adapter")
    parser.add_argument("--rounds", type=int, default=5, help="turns that each side takes (default: 5)")
    parser.add_argument("--seeded", action="store_true", help="use seeded random weights: download nothing")
    parser.add_argument("--no-peer", action="store_const", const=(), dest="peers", help="time only webnn-py")
    parser.add_argument("--baseline", type=Path, metavar="DIR", help="another bundle, as the peer of overheads")
    parser.add_argument("--layers", type=int, default=LAYERS, help=f"of the language model (default: all {LAYERS})")
    parser.add_argument("--cached", type=int, default=2048, help="its long cache, or 0 for none (default: 2048)")
    parser.add_argument("--no-chart", action="store_true", help="write no chart, and so need no matplotlib")
    parser.add_argument("--profile", action="store_true", help="instead, time each kernel of a native path")
    parser.add_argument(
        "--output",
        type=Path,
        default=Path("build/benchmarks"),
        help="the folder for results.json and chart.png (default: build/benchmarks)",
    )
    return parser
