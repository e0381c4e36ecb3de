"""A progress bar that appears only on a terminal, and only once the work has taken a while."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_PATIENCE_SECONDS = 0.7


class Progress:
    """Receives news of long work, from any thread. This one keeps it to itself."""

    def stage(self, text: str, total: int | None = None, done: int = 0) -> None:
        """A new stage begins, of ``total`` units if that is known."""

    def advance(self) -> None:
        """One more unit is done."""


class _Bar(Progress):
    def __init__(self) -> None:
        from rich import console, progress  # Not needed without a terminal.

        self.display = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeElapsedColumn(),
            console=console.Console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )
        self._task = self.display.add_task("", total=None)

    def stage(self, text: str, total: int | None = None, done: int = 0) -> None:
        self.display.remove_task(self._task)
        self._task = self.display.add_task(text, total=total, completed=done)

    def advance(self) -> None:
        self.display.advance(self._task)


@contextmanager
def progress_bar(wanted: bool) -> Iterator[Progress]:
    if not (wanted and sys.stderr and sys.stderr.isatty()):
        yield Progress()
        return
    bar = _Bar()
    timer = threading.Timer(_PATIENCE_SECONDS, bar.display.start)
    timer.start()
    try:
        yield bar
    finally:
        timer.cancel()
        timer.join()
        if bar.display.live.is_started:
            bar.display.stop()
