from tests.events.subscribing import verified
from tests.office import step
from tests.receiver import answer


def test_a_subscriber_that_was_told_of_a_failure_is_told_of_its_correction(office, billing, subscribe, receiver):
    subscribe(states=["completed", "failed"])
    office.offer(step())
    receiver.script("/charge", answer(422, apply=True))
    office.work(office.resolve(office.work(office.propose()), "took_effect"))
    events = verified(each for each in receiver.requests if each.path.startswith("/ledger"))
    assert [(each["type"], each["data"]["reason"]) for each in events] == [
        ("operation.failed", "refused"),
        ("operation.completed", "corrected"),
    ]
