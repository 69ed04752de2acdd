"""Fill in the files of templates/."""

from pathlib import Path

import jinja2

_templates = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=jinja2.select_autoescape(["html.jinja"]),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_templates.filters["thousands"] = "{:,}".format


def render(name: str, **values: object) -> str:
    return _templates.get_template(f"{name}.jinja").render(values)
