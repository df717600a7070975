"""The REST routes' answers, as read-only tools."""

from pydantic import BaseModel, Field

from opsconsole.api.readers import Reader
from opsconsole.operations.agents import Caller
from opsconsole.tools import Json

from .api import ContractOut, TaskOut, read_contract, read_tasks


class OfContract(BaseModel, extra="forbid"):
    contract: str = Field(max_length=200, description="The contract's number.")


class TasksOfContract(OfContract):
    after: int = Field(0, ge=0, lt=2**53, description="For the following page, the `next` of this one.")
    limit: int = Field(50, ge=1, le=200)


def _contract(caller: Caller, asked: OfContract) -> Json:
    return ContractOut.model_validate(read_contract(caller, asked.contract)).model_dump(mode="json")


def _clauses(caller: Caller, asked: OfContract) -> Json:
    return {"items": _contract(caller, asked)["clauses"]}


def _tasks(caller: Caller, asked: TasksOfContract) -> Json:
    tasks, more = read_tasks(caller, asked.contract, asked.after, asked.limit)
    items = [TaskOut.model_validate(task).model_dump(mode="json") for task in tasks]
    return {"items": items, "next": items[-1]["number"] if more else None}


readers = [
    Reader("get_contract", "Read a contract's terms, clauses and coming notice deadline.", OfContract, _contract),
    Reader("list_clauses", "Read a contract's clauses word for word, to quote from.", OfContract, _clauses),
    Reader("list_tasks", "List a contract's tasks, oldest first.", TasksOfContract, _tasks),
]
