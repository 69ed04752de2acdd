"""Write a checkout's graph cases as JSON, in the format that `wpt.cases` reads."""

import json
import subprocess
from pathlib import Path
from typing import Any

import webnn_py as webnn
from webnn_py.cli.errors import CommandError
from webnn_py.cli.programs import node_program
from wpt import manifest
from wpt.cases import build_operands
from wpt.checkout import Checkout
from wpt.modernize import ObsoleteError, modernize


def extract(checkout: Checkout, folder: Path) -> None:
    """Write one file for each of WPT's, and say which cases could not be brought up to date."""
    if next(folder.rglob("*.json"), None):
        raise CommandError(f"{folder} already holds JSON files, which would mix with the cases")
    sources = _sources(checkout.root)
    requests: list[dict[str, Any]] = [{"scripts": scripts} for scripts in sources.values()]
    files = _evaluate(requests)
    # Some tolerances depend on the shapes of intermediate operands, which only building a graph reveals.
    context = webnn.ml.create_context(device_type="cpu")
    for request, cases in zip(requests, files, strict=True):
        request["built"] = [{"shapes": _shapes(context, case), "graph": case["graph"]} for case in cases]

    folder.mkdir(parents=True, exist_ok=True)
    count = 0
    for name, cases, tolerances in zip(sources, files, _evaluate(requests), strict=True):
        kept = [
            {"name": case["name"], "tolerance": _defined(tolerance), "graph": case["graph"]}
            for case, tolerance in zip(cases, tolerances, strict=True)
            if tolerance is not None
        ]
        (folder / f"{name}.json").write_text(json.dumps(kept), encoding="utf-8")
        count += len(kept)
    print(f"Wrote {count:,} of {sum(map(len, files)):,} cases to {folder}")


def _sources(root: Path) -> dict[str, list[str]]:
    """Find the files of graph cases, and the scripts to evaluate for each."""
    sources = {
        Path(test.source).name.partition(".")[0]: [f"{root}{path}" for path in (*test.scripts, test.source)]
        for test in manifest.discover(root)[0]
        if b"webnn_conformance_test(" in Path(f"{root}{test.source}").read_bytes()
    }
    if not sources:
        raise CommandError(f"{root} has no graph cases: no test calls webnn_conformance_test")
    return sources


def _evaluate(requests: list[dict[str, Any]]) -> Any:
    command = [node_program("node"), str(Path(__file__).with_suffix(".mjs"))]
    node = subprocess.run(command, input=json.dumps(requests), capture_output=True, encoding="utf-8")
    if node.returncode:
        raise CommandError(f"could not evaluate the tests:\n{node.stderr}".rstrip())
    return json.loads(node.stdout)


def _shapes(context: webnn.MLContext, case: dict[str, Any]) -> dict[str, Any] | None:
    """Bring a case up to date and build it, or say why it has to be left out."""
    try:
        modernize(context, case["graph"])
        operands = build_operands(webnn.MLGraphBuilder(context), case["graph"])
    except ObsoleteError as error:
        print(f"Left out {case['name']!r}: {error}")
        return None
    except (TypeError, AttributeError) as error:  # Dropping the case would hide a fault of the builder's.
        print(f"Kept {case['name']!r}, although it does not build: {error}")
        return {}
    return {name: {"shape": operand.shape} for name, operand in operands.items()}


def _defined(tolerance: dict[str, Any]) -> dict[str, Any]:
    """WPT leaves some tolerances undefined or NaN, which lets anything pass. Here they are 0."""
    value = tolerance.get("value")
    return {"metricType": tolerance["metricType"], "value": value if isinstance(value, int | float) else 0}
