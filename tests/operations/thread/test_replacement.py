"""A replaced proposal, met by retries and restores."""

import pytest

from audit.entries import COMMAND_LINE
from opsconsole.operations import agent_view, agents
from opsconsole.operations.control import restore_mode
from opsconsole.operations.thread import answers, questions
from opsconsole.tools import Refusal
from tests.backup.copy import Backup
from tests.office import fresh, step
from tests.operations.gate.editor import edit

A = {"invoice": "A"}


@pytest.fixture
def replace(office, billing):
    def replace(operation, **arguments):
        caller = agents.authenticate(office.token)
        questions.ask(operation.id, office.manager, str(caller.actor), "Which invoice?")
        [question] = fresh(operation).progress.questions
        return answers.answer_as_agent(operation.id, caller, question, "I misread it.", arguments)

    return replace


def test_a_retry_under_the_first_key_is_told_that_other_arguments_ran(office, replace):
    office.offer(step(), risk="medium", business_key=("invoice",))
    office.work(office.approve(replace(office.propose(arguments=A, key="k"), invoice="B")))
    answer = agent_view.for_agent(office.propose(arguments=A, key="k"))
    assert (answer["state"], answer["arguments"]["invoice"]) == ("completed", "B")
    assert "were replaced" in answer["message"]


@pytest.mark.parametrize("business_key", [(), ("invoice",)])
@pytest.mark.parametrize("rejected", [False, True])
def test_a_person_decides_on_the_first_arguments_under_a_new_key(office, replace, receiver, business_key, rejected):
    office.offer(step(), risk="medium", business_key=business_key)
    first = office.work(
        (office.reject if rejected else office.approve)(replace(office.propose(arguments=A), invoice="B"))
    )
    office.offer(step(), risk="low", business_key=business_key)
    again = office.work(office.propose(arguments=A))
    assert (again.state, again.reason, again.detail) == ("awaiting_approval", "suspected_duplicate", str(first.id))
    assert office.work(office.approve(again)).state == "completed"
    assert [each.json["invoice"] for each in receiver.requests] == (["A"] if rejected else ["B", "A"])
    assert len(receiver.effects) == len(receiver.requests)


def test_the_first_arguments_are_refused_while_the_new_ones_have_their_business_key(office, replace):
    office.offer(step(), risk="medium", business_key=("invoice",))
    first = replace(office.propose(arguments=A), invoice="A", amount="7.00")
    with pytest.raises(Refusal, match="with other arguments"):
        office.propose(arguments=A)
    assert office.propose(arguments=A | {"amount": "7.00"}) == first


@pytest.mark.parametrize(("business_key", "by_agent"), [((), True), (("invoice",), True), (("invoice",), False)])
def test_new_arguments_do_not_settle_a_call_that_a_restore_has_lost(office, replace, receiver, business_key, by_agent):
    office.offer(step(recovery="resend"), risk="medium", business_key=business_key)
    operation, backup = office.propose(arguments=A), Backup()
    office.work(office.approve(operation))
    backup.restore()
    restore_mode.end(COMMAND_LINE, "Checked")
    if by_agent:
        office.approve(replace(operation, invoice="B"))
    else:
        edit(operation, office.manager, invoice="B")
    assert (office.work(operation).state, len(receiver.effects)) == ("needs_human", 1)
