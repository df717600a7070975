from django import template

from opsconsole.operations.policy import rules

register = template.Library()
register.filter(rules.in_words)
register.filter(rules.unread_in_words)
