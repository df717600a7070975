from django import template

from opsconsole.operations.journal import lost_calls
from opsconsole.operations.models import Restore
from opsconsole.store import cache

register = template.Library()


@register.simple_tag
def in_recovery() -> Restore | None:
    cache.refresh()
    return lost_calls.current_restore()
