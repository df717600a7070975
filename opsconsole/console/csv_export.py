"""CSV in which no cell is a formula."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence

# Where a list is separated by semicolons, as in Turkey, a spreadsheet also begins a cell in the middle of ours.
FORMULA = re.compile(r"""^(?=[\t\r])|(?:^|(?<=[;\t\r\n]))(?=[ "]{0,99}[=+\-@＝＋－＠])""")


def as_text(value: object) -> str:
    return "" if value is None else FORMULA.sub("'", str(value))


def stream(header: Sequence[str], batches: Iterable[Iterable[Sequence[object]]]) -> Iterator[bytes]:
    yield _lines([header]).encode("utf-8-sig")  # without the mark, Excel misreads Turkish letters
    for rows in batches:
        yield _lines(rows).encode()


def _lines(rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(map(as_text, row) for row in rows)
    return text.getvalue()
