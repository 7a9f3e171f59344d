"""The templates of the pages, and the filters that they use."""

from functools import cache, partial
from importlib.resources import files

import jinja2

from hf_ext.reports import direction, wording


@cache
def environment() -> jinja2.Environment:
    made = jinja2.Environment(
        loader=jinja2.FileSystemLoader(str(files("hf_ext.templates") / "pages")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    made.filters |= {
        "visible": wording.visible,
        "spaced": wording.spaced,
        "counted": wording.counted,
        "number": "{:,}".format,
        "reading_order": direction.reading_order,
        "isolated": direction.isolated,
        "code": partial(direction.isolated, tag="code"),
    }
    return made
