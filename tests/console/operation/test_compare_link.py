from opsconsole.operations.models import Operation
from tests.console.forms import read
from tests.office import step


def test_the_original_is_linked_only_for_those_who_may_open_it(office, client_of):
    office.offer(step(), risk="medium")
    original = office.work(office.approve(office.propose(arguments={"invoice": "A-1"})))
    repeat = office.propose(arguments={"invoice": "A-1"})
    assert repeat.reason == "suspected_duplicate"
    manager, link = client_of(office.manager), f'href="{original.get_absolute_url()}"'
    assert link in read(manager, repeat)

    Operation.objects.filter(pk=original.pk).update(group="Sales")
    assert manager.get(original.get_absolute_url()).status_code == 404
    assert link not in (page := read(manager, repeat)) and "That operation has completed" in page
