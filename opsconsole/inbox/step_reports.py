"""The messages with which a receiver says what became of a step."""

from functools import partial
from typing import Annotated, Any

import msgspec
from pydantic import AwareDatetime, BaseModel, Field, ValidationError

from opsconsole.operations.steps import receiver_reports
from opsconsole.store.change import Change
from opsconsole.tools import Invalid

from .handling import Handler, Inbound, NotYet


class Data(BaseModel):
    key: Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")]
    reply: Any = None


class Body(BaseModel):
    timestamp: AwareDatetime | None = None
    data: Data


def _handle(change: Change, inbound: Inbound, *, applied: bool) -> None:
    try:
        body = Body.model_validate(inbound.body)
    except ValidationError as error:
        faults = "; ".join(f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
        raise Invalid("invalid_body", faults) from None
    reply = "" if body.data.reply is None else msgspec.json.encode(inbound.exact_body["data"]["reply"]).decode()
    report = receiver_reports.ReceiverReport(
        inbound.source.destination_id, body.data.key, applied, body.timestamp, reply
    )
    try:
        receiver_reports.hear(change, inbound.actor, report)
    except receiver_reports.InFlight:
        raise NotYet from None


HANDLERS: list[tuple[str, Handler]] = [
    ("step.applied", partial(_handle, applied=True)),
    ("step.not_applied", partial(_handle, applied=False)),
]
