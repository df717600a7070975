from django import template

from opsconsole.operations import policy

register = template.Library()
register.filter(policy.in_words)
register.filter(policy.unread_in_words)
