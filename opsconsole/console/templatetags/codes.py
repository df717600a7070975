from django import template

from opsconsole.console import audit_wording

register = template.Library()
register.filter("own_outline", audit_wording.outline)
register.filter("outcome_in_words", audit_wording.outcome_in_words)
