from django import template

from opsconsole.console import audit_details, audit_wording, legible

register = template.Library()
register.filter("result_outline", lambda result: legible.outline(result, audit_details.RESULT))
register.filter("arguments_outline", lambda arguments: legible.outline(arguments, legible.ARGUMENTS))
register.filter("outcome_in_words", audit_wording.outcome_in_words)
