"""Prints the demo's story in the terminal."""

import asyncio
import os
import shutil
import sys
import textwrap

from django.utils.termcolors import colorize

READING_SECONDS = 1.2
WIDEST = 100


def styled(text: str, *options: str, **colours: str) -> str:
    plain = not sys.stdout.isatty() or os.environ.get("NO_COLOR")
    return text if plain else colorize(text, options, **colours)


def heading(text: str) -> None:
    print(f"\n{styled(text, 'bold')}")


async def step(number: int, text: str) -> None:
    if sys.stdout.isatty():
        await asyncio.sleep(READING_SECONDS)
    print(f"\n{styled(f'{number:3}', 'bold', fg='cyan')}  {styled(text, 'bold')}")


def say(text: str) -> None:
    _line(" ", text)


def good(text: str) -> None:
    _line(styled("✓", fg="green"), text)


def trouble(text: str) -> None:
    _line(styled("!", "bold", fg="yellow"), text)


def table(*rows: tuple[str, ...]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for first, *rest in (map(str.ljust, row, widths) for row in rows):
        print(f"  {styled(first, fg='cyan')}  {'  '.join(rest).rstrip()}")


def _line(mark: str, text: str) -> None:
    width = max(min(shutil.get_terminal_size((WIDEST, 0)).columns, WIDEST) - 6, 20)
    lines = textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False)
    print(f"   {mark} " + "\n     ".join(lines))
