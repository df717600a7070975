from datetime import date, datetime
from uuid import UUID

from django import template
from django.utils import formats, timezone
from django.utils.html import format_html
from django.utils.safestring import SafeString
from django.utils.timesince import timesince
from django.utils.translation import gettext as _, ngettext

from audit import sensitive_patterns
from audit.masking import each_text
from opsconsole.operations import visibility
from opsconsole.operations.duplicates import twins
from opsconsole.operations.journal import lost_calls
from opsconsole.operations.models import Restore
from opsconsole.operations.policy import rules
from opsconsole.operations.privacy import other_requesters
from opsconsole.people import languages
from opsconsole.people.languages import calendar_day
from opsconsole.people.models import User
from opsconsole.store import cache, clock
from opsconsole.type_aliases import JsonValue, Label

from .. import formatting, masked_view
from ..audit import action_labels, detail_labels, timeline
from ..labels import SIGNS, Sign, outcome_sign

SOON = 7  # days

register = template.Library()
register.filter("visible", formatting.visible)
register.filter("highlighted", formatting.highlighted)
register.filter("revealed", formatting.revealed)
register.filter("outline", formatting.outline)
register.filter("in_language", languages.translated)
register.filter("day", languages.day)
register.filter("from_catalogue", _)
register.filter("reply", formatting.reply)
register.filter("veiled", masked_view.veiled_payload)
register.filter("only_joined", other_requesters.only_joined)
register.filter("leg_name", timeline.leg_name)
register.filter("twins", twins.of)
register.filter("result_outline", lambda result: formatting.outline(result, detail_labels.RESULT))
register.filter("arguments_outline", lambda arguments: formatting.outline(arguments, formatting.ARGUMENTS))
register.filter(action_labels.outcome_in_words)
register.filter(rules.in_words)
register.filter(rules.unread_in_words)


@register.simple_tag
def in_recovery() -> Restore | None:
    cache.refresh()
    return lost_calls.current_restore()


@register.simple_tag
def header(heading: str, lead: str) -> SafeString:
    return format_html('<header class="oc-head"><h2>{}</h2> <p>{}</p></header>', heading, lead)


@register.simple_tag
def chip(label: Label, symbol: str, tone: str = "plain") -> SafeString:
    return format_html('<span class="oc-badge oc-{}">{}{}</span>', tone, icon(symbol), label)


@register.simple_tag
def icon(name: str) -> SafeString:
    return format_html('<span class="material-symbols-outlined" aria-hidden="true">{}</span>', name)


@register.simple_tag
def badge(kind: str, value: str) -> SafeString:
    return _badge(SIGNS[kind][value])


@register.simple_tag
def outcome_badge(outcome: str, summary: str) -> SafeString:
    return _badge(outcome_sign(outcome, summary))


@register.simple_tag
def days_left(last_day: date) -> SafeString:
    days = (last_day - calendar_day()).days
    if days <= 0:
        return chip(_("Last day has passed") if days else _("Last day is today"), "alarm", "bad")
    label = ngettext("%(days)d day left", "%(days)d days left", days) % {"days": days}
    return chip(label, "alarm", "warn") if days <= SOON else chip(label, "event")


@register.filter
def may_read(user: User, operation_id: UUID | str) -> bool:
    return visibility.visible_to(user).filter(pk=operation_id).exists()


@register.filter
def masked[V: JsonValue](value: V) -> V:
    return each_text(value, sensitive_patterns.masked)


@register.filter
def moment(at: datetime) -> SafeString:
    return _time(at, formats.date_format(timezone.localtime(at), _("j M Y, H:i")))


@register.filter
def instant(at: datetime) -> SafeString:
    return _time(at, formats.date_format(timezone.localtime(at), _("j M Y, H:i:s")))


@register.filter
def ago(at: datetime) -> SafeString:
    recent = (clock.now() - at).total_seconds() < 60
    return _time(at, _("just now") if recent else _("%(time)s ago") % {"time": timesince(at, clock.now(), depth=1)})


def _time(at: datetime, text: str) -> SafeString:
    local = timezone.localtime(at)
    return format_html('<time datetime="{}" title="{}">{}</time>', local.isoformat(), f"{local:%F %T %Z}", text)


def _badge(sign: Sign) -> SafeString:
    return chip(sign.label, sign.icon, sign.tone)
