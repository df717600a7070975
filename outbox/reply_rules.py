"""Deciding from a reply whether a call took effect: by the declared rules, or else by the default table.

This is for calls that must not be repeated. For the others, the transport's reading of the status is enough.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from http import HTTPStatus

from django.utils.translation import gettext as _

from opsconsole.tools import Mail, Recovery, Step

from . import summaries
from .expressions import Undecidable, expression, expression_problem
from .models import Destination
from .outcomes import Cause, HttpReply, Outcome, Result

# In the order in which they are tried.
RULES = {"retry_when": Outcome.NOT_APPLIED, "refused_when": Outcome.REFUSED, "applied_when": Outcome.APPLIED}
EXPRESSIONS = (*RULES, "found_when", "not_found_when")
ANY_TOOL_ERROR = "body.isError"  # what `errors_have_no_effect` stands for. No admin wrote it, so no summary names it
OBJECT_BEGUN = re.compile(r'\s*+\{\s*+("|$)')
NO = (False, "false")
# Prompt answers about one call, besides a 2xx or a refusal.
ABOUT_ONE_CALL = (HTTPStatus.FORBIDDEN, HTTPStatus.CONFLICT, HTTPStatus.LOCKED, HTTPStatus.TOO_EARLY)


def rules_of(step: Step, destination: Destination) -> dict[str, str]:
    return {key: text for key in RULES if (text := getattr(step, key) or getattr(destination, key))}


def rule_problems(step: Step) -> Iterator[tuple[str, str]]:
    """Each of a step's expressions that cannot be used, by its key."""
    for key in EXPRESSIONS:
        if not (text := getattr(step, key)):
            continue
        if isinstance(step.request, Mail):
            yield key, _("This is for HTTP replies, not for mail.")
        elif key not in RULES and step.recovery is not Recovery.LOOKUP:
            yield key, _("This is for a look-up. Set the recovery to lookup.")
        elif problem := expression_problem(text):
            yield key, problem


def judged(result: Result, rules: dict[str, str]) -> Result:
    result = _judged(result, rules)
    return _as(Outcome.APPLIED, result, summaries.ACCEPTED) if only_accepted(result) else result


def only_accepted(result: Result) -> bool:
    return result.outcome is Outcome.APPLIED and result.status == HTTPStatus.ACCEPTED


def _judged(result: Result, rules: dict[str, str]) -> Result:
    if not (reply := result.http):
        return result
    prompt = (reply.is_success and reply.whole) or reply.status in ABOUT_ONE_CALL or result.outcome is Outcome.REFUSED
    result = replace(result, http=None, cause=Cause.CALL if prompt else result.cause)
    # An MCP error comes inside a 2xx. A rule may say that it had no effect, but never that it is a success.
    mcp_error = reply.is_success and result.outcome is not Outcome.APPLIED
    for key, text in rules.items():
        try:
            if not (mcp_error and key == "applied_when") and _settles(key, text, reply):
                if mcp_error and text == ANY_TOOL_ERROR:
                    return replace(result, outcome=RULES[key])
                return _as(RULES[key], result, summaries.RULE_MATCHES, key)
        except Undecidable:
            return _as(Outcome.UNKNOWN, result, summaries.RULE_FAILS, key)
    if reply.status == HTTPStatus.FORBIDDEN and result.retry_after is None:
        return replace(result, needs_person=True)
    if result.outcome is not Outcome.APPLIED:
        return result
    if "applied_when" in rules:
        return _as(Outcome.UNKNOWN, result, summaries.RULE_DOES_NOT_MATCH, "applied_when")
    if doubt := doubt_about(reply if reply.content is None else replace(reply, text=reply.content)):
        return _as(Outcome.UNKNOWN, result, doubt)
    return result


def doubt_about(reply: HttpReply) -> str:
    """Why a 2xx is no evidence of success, if it is not."""
    if reply.status == HTTPStatus.MULTI_STATUS:
        return summaries.PARTLY
    # What is missing may hold an error. Where only the closing of the connection ends a reply, a break looks whole.
    if not reply.is_json and (OBJECT_BEGUN.match(reply.text) or not (reply.whole or reply.text.strip())):
        return summaries.UNREAD
    body = reply.body if isinstance(reply.body, dict) else {}
    failed = body.get("ok") in NO or body.get("success") in NO or body.get("error") or body.get("errors")
    return summaries.REPORTS_ERROR if failed else ""


def _settles(key: str, text: str, reply: HttpReply) -> bool:
    rule = expression(text)
    if not rule.matches(reply):
        return False
    if key != "applied_when" and reply.is_success and rule.needs_json and not reply.is_json:
        raise Undecidable  # `!(body.ok)` matches a proxy's page too, which does not show that nothing happened
    return True


def _as(outcome: Outcome, result: Result, summary: str, rule: str = "") -> Result:
    return replace(result, outcome=outcome, summary=summary % {"why": result.summary, "rule": rule})
