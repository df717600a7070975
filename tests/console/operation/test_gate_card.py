"""The pages of an operation that several groups approve."""

from pathlib import Path

import pytest
from django.contrib.auth.models import Group
from playwright.sync_api import expect

from opsconsole.operations.models import Rule
from tests.office import GROUP, fresh, step


@pytest.fixture
def people(office):
    """Legal goes first, then two of Finance, then Treasury."""
    office.offer(step(), risk="medium")
    users = {name: office.user(name, manages=["Finance"]) for name in ("finance-1", "finance-2")}
    users["treasurer"] = office.user("treasurer", manages=["Treasury"])
    large = {"tools": ["pay"], "conditions": [{"argument": "amount", "over": "10000"}]}
    for group, approvals, stage in [("Finance", 2, 2), ("Treasury", 1, 3)]:
        asks = {"approver_group": Group.objects.get(name=group), "approvals": approvals, "stage": stage}
        Rule.objects.create(name=f"{group} signs large payments", **large, **asks)
    return users


@pytest.fixture
def large(office, people):
    return office.propose(arguments={"invoice": "A-1", "amount": "50000"})


def test_the_page_shows_who_has_decided_and_who_is_next(
    office, people, large, client_of, live_server, page, pytestconfig
):
    def visit(user):
        session = client_of(user).cookies["sessionid"]
        page.context.add_cookies([{"name": session.key, "value": session.value, "url": live_server.url}])
        page.goto(live_server.url + large.get_absolute_url())

    def fits(name):
        for width in (375, 1440):
            page.set_viewport_size({"width": width, "height": 900})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            if folder := pytestconfig.getoption("screenshots"):
                page.screenshot(path=Path(folder, f"stages-{name}-{width}.png"), full_page=True)

    card, groups = page.locator("#decision"), page.locator("#decision h4")
    visit(people["finance-1"])
    expect(card).to_contain_text("You approve at a later stage")
    expect(card.get_by_role("button")).to_have_count(0)

    office.approve(large)
    page.reload()
    expect(groups).to_have_text(
        [f"Stage 1: {GROUP} 1 of 1 approved", "Stage 2: Finance 0 of 2 approved", "Stage 3: Treasury 0 of 1 approved"]
    )
    expect(card.get_by_role("listitem")).to_contain_text(
        ["legal-manager approved", "finance-1 (you) can decide", "finance-2 can decide", "treasurer can decide later"]
    )
    fits("turn")
    card.get_by_role("button", name="Approve").click()
    expect(groups.nth(1)).to_have_text("Stage 2: Finance 1 of 2 approved")

    card.get_by_role("link", name="Edit, then approve").click()
    page.get_by_label("Amount").fill("40000")
    page.get_by_role("button", name="Review the changes").click()
    expect(page.get_by_text("Approval starts again from the first stage")).to_be_visible()
    fits("edit")
    page.get_by_role("button", name="Save these changes").click()
    expect(groups.first).to_have_text(f"Stage 1: {GROUP} 0 of 1 approved")

    office.approve(fresh(large))
    people["treasurer"].language = "tr"
    people["treasurer"].save()
    visit(people["treasurer"])
    expect(groups.nth(1)).to_contain_text("2. aşama: Finance")
    fits("turkish")

    office.reject(fresh(large), user=people["finance-2"])
    visit(office.manager)
    expect(card.get_by_role("listitem")).to_contain_text(["legal-manager approved", "finance-2 rejected"])
    expect(groups.last).to_have_text("Stage 3: Treasury was not asked")
    fits("rejected")


def test_approving_several_passes_each_to_its_next_stage(office, people, large, client_of):
    def approve(user):
        return client_of(user).post("/approvals/several/", {"item": f"{large.id}:{large.digest}"})

    assert "You approve at a later stage" in approve(people["treasurer"]).text
    for user in (office.manager, *people.values()):
        assert fresh(large).state == "awaiting_approval"
        assert "Pay A-1" in client_of(user).get(f"/approvals/several/?item={large.id}").text
        assert approve(user).status_code == 302
    assert office.work(large).state == "completed"


def test_the_page_names_the_group_that_has_too_few(office, people, large, client_of):
    people["treasurer"].manages.all().delete()
    assert "name another manager for <bdi>Treasury" in client_of(office.manager).get(large.get_absolute_url()).text
