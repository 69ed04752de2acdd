"""The results as Markdown tables and as JSON."""

import json
import os
import platform
import re
from collections.abc import Sequence
from pathlib import Path
from statistics import median

from .figures import Figure, Section, spread


def machine() -> str:
    listing = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.+)", listing.read_text()) if listing.exists() else None
    processor = named[1] if named else platform.processor() or platform.machine()
    return f"{processor}, {os.cpu_count()} cores, {platform.system()}, Python {platform.python_version()}"


def as_markdown(section: Section) -> str:
    facts = [f"- {name}: {description}" for name, description in section.contenders.items()]
    facts += [f"- Left out {_first_line(note)}" for note in section.notes]
    facts += [f"- FAILED {_first_line(failure)}" for failure in section.failures]
    rows = [
        [
            figure.subject,
            f"{figure.quantity}, {figure.unit}",
            _samples(figure.ours),
            f"{_samples(figure.peers[figure.best_peer])} ({figure.best_peer})" if figure.best_peer else "",
            "" if figure.ratio is None else f"{figure.ratio:.2f}",
        ]
        for figure in section.figures
    ]
    table = markdown_table(["Subject", "Quantity", "Ours", "Best peer", "Ratio"], rows)
    return "\n\n".join([f"## {section.name}", "\n".join(facts), table]) + "\n"


def as_json(sections: Sequence[Section], command: str) -> str:
    def described(figure: Figure) -> dict[str, object]:
        return {**figure._asdict(), "best_peer": figure.best_peer, "ratio": figure.ratio}

    listed = [{**section._asdict(), "figures": list(map(described, section.figures))} for section in sections]
    return json.dumps({"command": command, "machine": machine(), "sections": listed}, indent=1)


def markdown_table(header: list[str], rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = [header, ["-" * width for width in widths], *rows]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def _first_line(error: str) -> str:
    """Leave a page's stack trace to the JSON."""
    return error.partition("\n")[0]


def _samples(samples: list[float]) -> str:
    if not samples:
        return ""
    middle = median(samples)
    text = f"{middle:,.0f}" if middle >= 100 else f"{middle:.3g}"
    return f"{text} ±{spread(samples):.0%}" if len(samples) > 1 else text
