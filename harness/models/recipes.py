"""Run the recipes of docs/clients.md in a page, as they are written there."""

import re
from pathlib import Path

from playwright.sync_api import JSHandle, Page

_MANUAL = Path(__file__).parents[2] / "docs/clients.md"


def import_recipe(page: Page, heading: str, device_type: str) -> JSHandle:
    """Import the module under a heading, with `device_type` in place of the GPU."""
    found = re.search(rf"^#+ {re.escape(heading)}$.*?^```js\n(.*?)^```", _MANUAL.read_text(), re.M | re.S)
    if found is None:
        raise LookupError(f"{_MANUAL.name} has no recipe under the heading {heading!r}")
    source = found[1].replace('gpu"', f'{device_type}"')
    page.route("**/recipe.mjs", lambda route: route.fulfill(body=source, content_type="text/javascript"), times=1)
    return page.evaluate_handle("import('/recipe.mjs')")
