"""What every tool of the pack asks about its contract."""

from datetime import date

from opsconsole.legalops.deadlines import Deadline
from opsconsole.legalops.groups import group_name
from opsconsole.legalops.models import Contract
from opsconsole.tools import Call, Forbidden, Invalid


def lock_contract(call: Call) -> Contract:
    number = call.arguments["contract"]
    contract = Contract.objects.select_for_update(no_key=True).filter(number=number).first()
    if contract is None:
        raise Invalid("unknown_contract", f"There is no contract {number}. Give its number as the register has it.")
    if contract.group_id is None or group_name(contract.group_id) not in call.groups:
        raise Forbidden("out_of_scope", f"Contract {number} is outside the groups whose data you may touch.")
    return contract


def last_day_to_act(dates: Deadline, proposed_on: date) -> date | None:
    """Once send-by has passed, notice can still be handed over until the deadline itself."""
    return dates.send_by if dates.send_by and dates.send_by >= proposed_on else dates.notice_deadline


def described(contract: Contract) -> str:
    return " · ".join(filter(None, (contract.number, contract.title, contract.counterparty)))
