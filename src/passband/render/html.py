"""Sections as HTML. The template escapes all text, and a page holds no script and no link."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import jinja2

from passband.render.figures import to_svg
from passband.render.sections import sections
from passband.results.score_words import metric_name, score_text


def render(results: Sequence[tuple[str, Any]], title: str | None, whole: bool) -> str:
    """A whole page, or a fragment for a notebook. The fragment omits supports, which are slow."""
    return _template().render(sections=sections(results, whole), title=title, whole=whole)


@cache
def _template() -> jinja2.Template:
    loader = jinja2.PackageLoader("passband.render")
    environment = jinja2.Environment(
        loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["svg"] = to_svg
    environment.globals |= {"score_text": score_text, "metric_name": metric_name}
    return environment.get_template("page.html")
