"""What commands print and write."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from typer.core import TyperCommand

from passband.base.errors import PassbandError
from passband.base.files import output_format
from passband.base.ranks import is_first_rank
from passband.cli.settings import DIRECTIONS


class Command(TyperCommand):
    """Lets ``--report`` and ``--directed`` stand without a value, which Typer cannot declare."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        pairs = zip(args, [*args[1:], "-"], strict=False)
        return super().parse_args(ctx, [_with_value(*pair) for pair in pairs])


def _with_value(word: str, following: str) -> str:
    if word == "--report" and following[:1] == "-":
        return "--report=report.html"
    return "--directed=both" if word == "--directed" and following not in DIRECTIONS else word


def checked_outputs(
    outputs: list[Path] | None, report: Path | None, inputs: list[Path | None]
) -> list[Path]:
    """Before the work, so that none of it is lost to a mistyped name."""
    if report is not None:
        output_format(report, ("html",))
    paths = [*(outputs or []), *filter(None, [report])]
    for path in paths:
        output_format(path)
        # An input may be a folder of tables, or a file inside an archive.
        own = [f for i in filter(None, inputs) for f in (i, *i.parents, *i.glob("*.csv"))]
        if path.exists() and any(file.exists() and file.samefile(path) for file in own):
            raise PassbandError(f"cannot write {path}: it is an input")
    return paths


def new_console(json: bool) -> Any:
    """With --json, standard output holds nothing else. No text is read as markup."""
    from rich.console import Console

    return Console(stderr=json, markup=False, emoji=False, highlight=False)


def present(
    result: Any,
    lines: list[str],
    show: Callable[[Any, Any], None],
    json: bool,
    paths: list[Path],
    on_page: Any,
    columns: Any = (),
) -> None:
    """Print a title, lines and the columns' roles; then the result, as a table or as JSON.

    Its files are written too.
    """
    if not is_first_rank():
        return
    console, (title, *rest) = new_console(json), lines
    try:
        console.print(title, style="bold", soft_wrap=True)
        for line in filter(None, rest):
            console.print(line, soft_wrap=True)
        show_columns(console, columns)
        if json:
            print(result.to_json())
        else:
            console.print()
            show(console, result)
    finally:
        # A reader that leaves early, as head does, must not cost the files.
        _write(paths, result, title, on_page)
    for path in paths:
        console.print(f"wrote {path}", soft_wrap=True)


def show_columns(console: Any, columns: Any) -> None:
    if columns:
        from passband.render.terminal import show_table

        console.print()
        show_table(console, columns.table(), wrapping=(1, 3))


def _write(paths: list[Path], result: Any, title: str, on_page: Any) -> None:
    for path in paths:
        if output_format(path) == "html":
            from passband.render.page import Report

            Report(on_page, title).save(path)
        else:
            result.save(path, title)
