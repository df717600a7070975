"""In a browser, the page of an operation that moves by itself follows along."""

from opsconsole.operations import pauses
from tests.office import step


def test_the_page_follows_along_but_not_while_a_fold_is_open(office, client_of, live_server, page):
    office.offer(step())
    pauses.pause(office.operator, "destination", "billing", "Month-end close")
    operation, session = office.work(office.propose()), client_of(office.operator).cookies["sessionid"]
    page.context.add_cookies([{"name": session.key, "value": session.value, "url": live_server.url}])
    page.clock.install()
    page.goto(live_server.url + operation.get_absolute_url())
    page.click("#takeover > summary")
    page.fill("#takeover-reason", "Half a thought")
    page.evaluate("window.asked = 0; document.addEventListener('htmx:before:request', () => asked++); null")

    pauses.resume(office.operator, "destination", "billing")
    assert office.work(operation).state == "completed"
    page.clock.run_for(20_000)
    assert (page.evaluate("asked"), page.input_value("#takeover-reason")) == (0, "Half a thought")
    page.click("#takeover > summary")
    page.clock.run_for(5_000)
    page.get_by_text("Everything has been done.").wait_for()
