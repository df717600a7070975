from datetime import timedelta

from approvals import delegations
from tests.office import step


def test_a_manager_hands_over_and_takes_back_in_a_browser(office, client_of, live_server, page):
    deputy = office.user("deputy", member_of=["Finance"])
    office.manager.groups.add(*deputy.groups.all())
    office.offer(step(), risk="high")
    first, second = (office.propose(arguments={"invoice": each}) for each in ("A-1", "A-2"))

    def visit(user, path):
        session = client_of(user).cookies["sessionid"]
        page.context.add_cookies([{"name": session.key, "value": session.value, "url": live_server.url}])
        return page.goto(live_server.url + path)

    visit(office.manager, "/")
    page.locator("a[href='/delegations/']").click()
    page.get_by_label("Colleague").select_option("deputy")
    page.get_by_label("Last day").fill(str(delegations.today() - timedelta(1)))
    page.get_by_role("button", name="Hand over").click()
    page.get_by_text("The last day cannot be before the first.").wait_for()
    page.get_by_label("Last day").fill(str(delegations.today() + timedelta(7)))
    page.get_by_role("button", name="Hand over").click()
    page.get_by_text("In force").wait_for()

    visit(deputy, "/approvals/")
    page.get_by_role("link", name="Pay A-1").click()
    page.locator("#decision").get_by_text("deputy for legal-manager").wait_for()
    page.locator("[name=decision][value=approve]").click()
    page.wait_for_load_state()
    assert office.work(first).state == "completed"
    visit(deputy, first.get_absolute_url())
    page.get_by_text("deputy for legal-manager approved it").wait_for()

    visit(office.manager, "/delegations/")
    page.get_by_role("button", name="End now").click()
    page.get_by_text("The delegation has ended.").wait_for()
    assert [visit(deputy, each.get_absolute_url()).status for each in (first, second)] == [404, 404]
