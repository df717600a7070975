"""Asking for one page, and making sure that the reply is one. Nothing here touches the database."""

import json
import re
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import quote, unquote

import aiohttp
from yarl import URL

from opsconsole.type_aliases import JsonValue
from outbox.models import Destination
from outbox.network import Network
from outbox.outcomes import Outcome, Result

from .models import MOST_PAGE_ROWS, Connector, Page
from .sinks import Cells, sinks

MOST_BYTES = 8 * 2**20
LONGEST_POSITION = 4000
ABSENT: Any = object()
CURSOR_PARAMETER = re.compile(r"(?<=[?&])[^?&=]+=\{cursor\}(&|$)")


@dataclass(frozen=True, slots=True)
class Fetched(Result):
    rows: list[Cells] = field(default_factory=list)
    total: int | None = None
    following: str = ""  # the next page's path
    dead_end: str = ""  # why the pages that may follow are out of reach


class NotAPage(Exception):
    pass


def path_of(connector: Connector, partition: str, number: int = 0, cursor: str = "") -> str:
    path = connector.path if cursor else CURSOR_PARAMETER.sub("", connector.path).rstrip("?&")
    values = {"partition": partition, "page": connector.first_page + number, "size": connector.page_size}
    return path.format(cursor=quote(cursor, safe=""), **{k: quote(str(v), safe="") for k, v in values.items()})


async def fetch(connector: Connector, destination: Destination, page: Page, network: Network) -> Result:
    partition, number = page.partition.name, page.number
    path = page.position or path_of(connector, partition, number)
    body, links, whole = bytearray(), dict[str, str](), False

    async def read(response: aiohttp.ClientResponse) -> None:
        nonlocal whole
        for link in response.links.values():
            links.update(dict.fromkeys(str(link.get("rel", "")).lower().split(), str(link["url"])))
        while len(body) <= MOST_BYTES and (piece := await response.content.readany()):
            body.extend(piece)
        whole = len(body) <= MOST_BYTES

    result = await network.http(destination, "GET", path, {"Accept": "application/json"}, read=read)
    if result.outcome is not Outcome.APPLIED:
        # One bad page, asked for again and again, must not open the breaker on all the good ones.
        telling = not (page.problem or result.barred)
        return replace(result, summary=result.summary.removesuffix(", reply cut short"), telling=telling)
    try:
        if not whole:
            too_large = len(body) > MOST_BYTES
            raise NotAPage("the reply is over 8 MiB: lower page_size" if too_large else "the reply was cut short")
        document = _parse(body)
        rows, total = _rows(connector, document), _total(connector, document)
        if connector.numbered:
            _check_length(connector, number, len(rows), total)
    except NotAPage as problem:
        return Result(Outcome.REFUSED, str(problem), result.status)  # the destination itself is well
    following, dead_end = "", ""
    if not connector.numbered:
        pointer = _at(document, connector.next) if connector.next else links.get("next", None if links else ABSENT)
        try:
            if pointer is ABSENT and number == 0 and total is None and len(rows) == connector.page_size:
                raise NotAPage("its first page is full, and says nothing of a next page or a total")
            following = _following(connector, destination, partition, path, pointer)
        except NotAPage as problem:
            dead_end = str(problem)
    return Fetched(Outcome.APPLIED, result.summary, result.status, "", None, rows, total, following, dead_end)


def _parse(body: bytearray) -> Any:
    try:
        return json.loads(body, parse_float=str)  # a float would round a long number
    except (ValueError, RecursionError):
        raise NotAPage("the reply is not JSON") from None


def _at(document: JsonValue, path: str) -> Any:
    if isinstance(document, dict) and path in document:
        return document[path]
    for key in path.split(".") if path else ():
        if document is None:
            break
        document = document.get(key, ABSENT) if isinstance(document, dict) else ABSENT
    return document


def _rows(connector: Connector, document: JsonValue) -> list[Cells]:
    items, sink = _at(document, connector.items), sinks[connector.sink]
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise NotAPage(f"the reply has no list of rows at {connector.items!r}")
    if len(items) > MOST_PAGE_ROWS:
        raise NotAPage(f"the reply has more than {MOST_PAGE_ROWS} rows")
    keys = {name: connector.columns.get(name, name) for name in sink.fields}
    given = [name for name in keys if name == sink.key or any(_at(item, keys[name]) is not ABSENT for item in items)]
    return [{name: _cell(name, _at(item, keys[name])) for name in given} for item in items]


def _cell(name: str, value: JsonValue) -> str:
    if value is None or value is ABSENT:
        return ""
    if not isinstance(value, str | int) or re.search("[\0\ud800-\udfff]", str(value)):
        raise NotAPage(f"a row's {name} is neither text nor a number")
    return str(value).strip()


def _total(connector: Connector, document: JsonValue) -> int | None:
    total = _at(document, connector.total) if connector.total else ABSENT
    if not connector.total or (total in (ABSENT, None) and not connector.numbered):
        return None
    if not isinstance(total, str | int) or not re.fullmatch("[0-9]{1,9}", str(total)):
        raise NotAPage(f"the reply has no row count at {connector.total!r}")
    return int(total)


def _check_length(connector: Connector, number: int, length: int, total: int | None) -> None:
    if total is not None and length != (due := max(0, min(connector.page_size, total - number * connector.page_size))):
        raise NotAPage(f"the page has {length} rows instead of {due}")


def _following(connector: Connector, destination: Destination, partition: str, path: str, pointer: JsonValue) -> str:
    if pointer is ABSENT or pointer is None or pointer is False or pointer == "":
        return ""
    if type(pointer) not in (str, int) or len(text := str(pointer)) > LONGEST_POSITION or not text.isprintable():
        raise NotAPage("its next cursor or link is not usable")
    if "{cursor}" in connector.path:
        return path_of(connector, partition, cursor=text)
    try:
        home = URL(destination.url)
        link = URL(destination.url + path, encoded=True).join(URL(text))
        same_server = (link.scheme, link.host, link.port) == (home.scheme, home.host, home.port) and not link.user
    except ValueError:
        raise NotAPage("its next cursor or link is not usable") from None
    prefix = home.raw_path.rstrip("/")
    climbs = ".." in re.split(r"[/\\;]", unquote(link.path))
    if not same_server or climbs or not link.raw_path.startswith(f"{prefix}/"):
        raise NotAPage("its next link leaves the destination")  # and would take the credential along
    return link.raw_path_qs.removeprefix(prefix)
