"""A bar on standard error, if that is a terminal. Its own thread polls the feed, so records pay nothing."""

import contextlib
import sys
from collections.abc import Callable, Iterator

from headrace._cli.files.feed import Feed


@contextlib.contextmanager
def progress_bar(feed: Feed) -> Iterator[Callable[[], None]]:
    """Gives a function that takes the bar away early."""
    if not sys.stderr.isatty() or (sys.stdin.isatty() and any(file.size is None for file in feed.files)):
        yield lambda: None
        return
    from rich.console import Console
    from rich.live import Live
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    # Logs, and what user code prints, pass through this console and must stay as they are.
    console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
    columns = (BarColumn(), TaskProgressColumn(), TextColumn("{task.description}"), TimeRemainingColumn())
    bar = Progress(*columns, console=console)
    sizes = [file.size for file in feed.files]
    task = bar.add_task("", total=None if None in sizes else sum(filter(None, sizes)))

    def render() -> Progress:
        records = sum(feed.counts[file] for file in feed.files)
        bar.update(
            task, completed=sum(file.bytes_read for file in feed.files), description=f"{records:,} records"
        )
        return bar

    with Live(console=console, get_renderable=render, transient=True, redirect_stdout=False) as live:
        yield live.stop
