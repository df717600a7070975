"""A finance department as a file declares it, with a tool that has no code."""

from audit.entries import COMMAND_LINE
from opsconsole.configuration.config_file import apply

FILE = """
[[agents]]
name = "billing-agent"
sponsor = "finance-clerk"
acts_for = []
tools = ["pay_invoice", "gorev_olustur"]
groups = ["Finance"]
rate_per_minute = 600

[[tools]]
name = "pay_invoice"
description = "Pay an approved invoice."
risk = "high"
approver_group = "Finance"
approvals = 1
business_key = ["invoice"]

[tools.schema]
type = "object"
required = ["invoice", "amount"]
properties = { invoice = { type = "string" }, amount = { type = "string" } }

[[tools.steps]]
name = "charge"
destination = "billing"
critical = true
path = "/charges"
recovery = "lookup"
lookup_path = "/charges/{key}"
undo = { path = "/charges/{key}/refund", recovery = "resend" }

[[destinations]]
name = "billing"
url = "URL"
allow_private = true
timeout_seconds = 10

[[users]]
username = "finance-manager"
email = "finance-manager@example.com"
member_of = ["Finance"]
manages = ["Finance"]
roles = []

[[users]]
username = "finance-clerk"
member_of = ["Finance"]

[[groups]]
name = "Finance"
"""


def finance_file(url="https://billing.example.com"):
    return FILE.replace("URL", url)


def applied(text, **options):
    """What applying this text changed, as (name, changed keys) pairs. The keys are None for a new row."""
    edits = apply(text.encode(), COMMAND_LINE, **options)
    return [(edit.name, edit.before and edit.changed) for edit in edits]
