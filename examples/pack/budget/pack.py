"""A pack with one tool, which writes to the pack's own table in the operation's transaction."""

from decimal import Decimal

from pydantic import BaseModel, Field

from opsconsole.tools import Call, Fact, Forbidden, Json, Plan, Risk, Run, Tool

from .models import Reservation

GROUP = "Legal"
WITHOUT_APPROVAL = Decimal(500)


class ReserveBudget(Tool):
    name = "reserve_budget"
    description = f"Reserve budget for a purchase order. Over {WITHOUT_APPROVAL} EUR, a manager has to approve."
    transactional = False  # `plan` locks no rows
    reversible = True

    class Arguments(BaseModel, extra="forbid"):
        order: str = Field(pattern=r"^PO-[0-9]{1,12}$")
        amount: str = Field(pattern=r"^[1-9][0-9]{0,6}\.[0-9]{2}$", description="In EUR, such as 120.00.")

    def plan(self, call: Call) -> Plan:
        if GROUP not in call.groups:
            raise Forbidden("out_of_scope", f"Only {GROUP} may use this budget.")
        order, amount = call.arguments["order"], call.arguments["amount"]
        return Plan(
            title=f"Reserve {amount} EUR for {order}",
            arguments=call.arguments,
            risk=Risk.LOW if Decimal(amount) <= WITHOUT_APPROVAL else Risk.MEDIUM,
            group=GROUP,
            touches=(GROUP,),
            business_key=(order,),  # one reservation an order, under whatever key it is proposed
            facts=(Fact("Order", order, claimed=True), Fact("Amount", f"{amount} EUR")),
            effect=f"{amount} EUR of the budget is reserved.",
        )

    def apply(self, run: Run) -> Json:
        Reservation.objects.create(operation=run.operation, **run.plan.arguments)
        return {"reserved": run.plan.arguments["amount"]}

    def undo(self, run: Run) -> None:
        Reservation.objects.filter(operation=run.operation).update(released=True)


tools = [ReserveBudget()]
