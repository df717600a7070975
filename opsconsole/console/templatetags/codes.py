from django import template

from .. import formatting
from ..audit import action_labels, detail_labels

register = template.Library()
register.filter("result_outline", lambda result: formatting.outline(result, detail_labels.RESULT))
register.filter("arguments_outline", lambda arguments: formatting.outline(arguments, formatting.ARGUMENTS))
register.filter("outcome_in_words", action_labels.outcome_in_words)
