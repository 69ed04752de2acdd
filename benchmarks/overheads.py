"""What a page pays for a call, however little it computes, beside another bundle of the polyfill."""

from contextlib import ExitStack
from pathlib import Path

from harness.chromium import WEBGPU, launch

from .contender import OURS
from .figures import Quantity, Samples, Section
from .serving import Site, call, empty_page

_SUBJECT = "tiny graph"
_PROBES = {"builder call": "timeBuilderCall", "write, dispatch and read": "timeRoundTrip"}


def measure(site: Site, baseline: Path | None, rounds: int) -> Section:
    sites = {OURS: site} | ({"baseline": site._replace(polyfill=baseline)} if baseline else {})
    samples: dict[str, Samples] = {name: {quantity: [] for quantity in _PROBES} for name in sites}
    with ExitStack() as stack:
        servers = {name: stack.enter_context(each.server()) for name, each in sites.items()}
        browser = stack.enter_context(launch(WEBGPU))
        pages = {name: empty_page(browser, server) for name, server in servers.items()}
        contenders = {
            name: f"{call(page, 'overheads', 'warmUp')}, Chromium {browser.version}" for name, page in pages.items()
        }
        for _ in range(rounds):
            for quantity, probe in _PROBES.items():
                for name, page in pages.items():
                    samples[name][quantity].append(call(page, "overheads", probe))
    ours = samples.pop(OURS)
    figures = [Quantity(name).figure(_SUBJECT, ours, samples) for name in _PROBES]
    return Section("overheads", contenders, figures, [], [])
