from django import template

from opsconsole.operations import forgotten
from opsconsole.operations.models import Restore
from opsconsole.store import cache

register = template.Library()


@register.simple_tag
def in_recovery() -> Restore | None:
    cache.refresh()
    return forgotten.recovery()
