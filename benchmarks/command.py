"""Time webnn-py beside onnxruntime, check both sides' outputs, and print medians, spreads and ratios.

A steady figure is the median of the rounds, give or take half their range. A build starts cold, in a new
process, and includes getting the device. Peak memory is what that process and its children then gained.
The exit status is 1 if a run failed or gave wrong outputs. A missed target does not change it.
"""

import argparse
import shlex
from collections.abc import Sequence
from pathlib import Path

from webnn_py.wgsl.tuning import TUNINGS

from . import kernels, paths, report
from .subjects import GROUPS, Subject


def main(arguments: Sequence[str]) -> int:
    parser = _parser()
    options = parser.parse_args(arguments)
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    names = dict.fromkeys(name for chosen in options.subjects for name in GROUPS.get(chosen, [chosen]))
    subjects = [Subject(name, options.seeded) for name in names]
    settings = paths.Settings(subjects, options.rounds, options.seeded, options.tunings, not options.no_peer)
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
    several("--subjects", subjects, list(GROUPS), "what the gpu and cpu paths time (default: all)")
    several("--tunings", list(TUNINGS), [], "run native-gpu once with each of these, whatever the adapter")
    parser.add_argument("--rounds", type=int, default=5, help="turns that each side takes (default: 5)")
    parser.add_argument("--seeded", action="store_true", help="use seeded random weights: download nothing")
    parser.add_argument("--no-peer", action="store_true", help="on the gpu and cpu paths, time only webnn-py")
    parser.add_argument("--no-chart", action="store_true", help="write no chart, and so need no matplotlib")
    parser.add_argument("--profile", action="store_true", help="instead, time each kernel of a native path")
    parser.add_argument(
        "--output",
        type=Path,
        default=Path("build/benchmarks"),
        help="the folder for results.json and chart.png (default: build/benchmarks)",
    )
    return parser
