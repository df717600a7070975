"""Asking a receiver about one key, and reading its answer as found, not found, or neither."""

import re
from contextlib import suppress
from dataclasses import replace

import msgspec

from opsconsole.tools.validation_cost import objects_in
from outbox import summaries
from outbox.expressions import Undecidable, expression
from outbox.models import Destination
from outbox.network import Network
from outbox.outcomes import HttpReply, Result
from outbox.reply_rules import doubt_about

from ..replies import exactly

FOUND, NOT_FOUND = 200, 404
SAYS_NOT_FOUND = re.compile("not.?found|no.?such", re.IGNORECASE)


async def ask(network: Network, destination: Destination, path: str, found_when: str) -> Result:
    """The result's status is FOUND or NOT_FOUND only if that is what the answer means."""
    result = await network.http(destination, "GET", path)
    if not (reply := result.http):
        return result
    try:
        if found_when and expression(found_when).matches(reply):
            return replace(result, status=FOUND, reply=_what_was_found(found_when, reply, result.reply))
    except Undecidable:
        return _no_answer(result, summaries.RULE_FAILS)
    if not reply.is_success:
        return result
    # An error such as "rate limited" does not match either. Taking it for "not found" would send the call twice.
    if (doubt := doubt_about(reply)) and not (found_when and reply.whole and SAYS_NOT_FOUND.search(reply.text)):
        return _no_answer(result, doubt)
    if not found_when:
        return result
    if reply.status not in (200, 204) or (expression(found_when).needs_json and not reply.is_json):
        return _no_answer(result, summaries.RULE_FAILS)
    return replace(result, status=NOT_FOUND)


def _no_answer(result: Result, summary: str) -> Result:
    return replace(result, status=None, summary=summary % {"why": result.summary, "rule": "found_when"})


def _what_was_found(found_when: str, reply: HttpReply, kept: str) -> str:
    """The one object that the expression picks out of a search's answer, for later steps. Or else the whole answer."""
    with suppress(ValueError, RecursionError, Undecidable):
        reply = replace(reply, text=kept)
        found = expression(found_when).value(reply)
        found = found[0] if isinstance(found, list) and len(found) == 1 else found
        for rounded, exact in zip(objects_in(reply.body), objects_in(exactly(kept)), strict=True):
            if rounded is found:  # expressions need floats, so its decimals come from a second reading
                return msgspec.json.encode(exact).decode()
    return kept
