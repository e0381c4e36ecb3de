"""The files that commands write."""

from pathlib import Path
from typing import Any

from typer.core import TyperCommand

from passband.base.errors import PassbandError
from passband.report.files import output_format

REPORT = "Write one self-contained HTML page, by default report.html."


class Command(TyperCommand):
    """Lets ``--report`` stand without a file's name, which Typer cannot declare."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        pairs = zip(args, [*args[1:], "-"], strict=False)
        filled = [f"{a}=report.html" if a == "--report" and b[:1] == "-" else a for a, b in pairs]
        return super().parse_args(ctx, filled)


def checked_outputs(
    outputs: list[Path] | None, report: Path | None, inputs: list[Path | None]
) -> list[Path]:
    """Before the work, so that none of it is lost to a mistyped name."""
    if report is not None:
        output_format(report, ("html",))
    paths = [*(outputs or []), *filter(None, [report])]
    for path in paths:
        output_format(path)
        if path.exists() and any(i.exists() and i.samefile(path) for i in filter(None, inputs)):
            raise PassbandError(f"cannot write {path}: it is an input")
    return paths


def write_outputs(paths: list[Path], result: Any, title: str, on_page: list[Any]) -> None:
    for path in paths:
        if output_format(path) == "html":
            from passband.report.page import Report

            Report(on_page, title).save(path)
        else:
            result.save(path, title)
