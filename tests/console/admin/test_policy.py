from django.urls import reverse

from opsconsole.operations.models import Cap, Rule
from tests.finance import applied
from tests.office import GROUP, step


def test_a_rule_made_in_the_admin_is_named_on_the_decision_page(office, billing, client, live_server, page, tmp_path):
    def visit(user, path):
        client.force_login(user)
        session = client.cookies[next(name for name in client.cookies if "session" in name)]
        page.context.add_cookies([{"name": session.key, "value": session.value, "url": live_server.url}])
        page.goto(live_server.url + path)

    office.offer(step())
    visit(office.user("admin", roles=["admin"]), reverse("admin:operations_rule_add"))
    page.fill("#id_name", "Large payments")
    page.check("[name=tools][value=pay]")
    for number, (argument, comparison, value) in enumerate(
        [("amount", "is over", "10,000"), ("invoice", "is one of", "A-1\n<b>A-2</b>")], 1
    ):
        row = page.get_by_role("group", name=f"Condition {number}")
        row.get_by_label("Argument").fill(argument)
        row.get_by_label("Comparison").select_option(label=comparison)
        row.get_by_label("Value").fill(value)
    page.select_option("#id_then", "high")
    page.select_option("#id_approver_group", GROUP)
    page.click("[name=_save]")
    page.get_by_text("“10,000” is not a number").wait_for()
    page.screenshot(path=tmp_path / "form.png", full_page=True)
    page.get_by_label("Value").first.fill("10000")
    page.click("[name=_save]")
    words = "When amount is over “10000” and invoice is one of “A-1”, “<b>A-2</b>”, the risk is high"
    page.get_by_text(words).wait_for()
    page.screenshot(path=tmp_path / "list.png")

    operation = office.propose(arguments={"invoice": "A-1", "amount": "10000.01"})
    visit(office.manager, operation.get_absolute_url())
    assert "The rule “Large payments” asks for approval." in page.inner_text("main, #main")
    assert words in page.inner_text("main, #main")
    page.screenshot(path=tmp_path / "decision.png")


def test_auditors_read_rules_and_caps_in_words_and_only_admins_write(office, client):
    office.offer()
    applied("""rules = [{ name = "R", tools = ["pay"], conditions = [{ argument = "amount", under = 0 }] }]
               caps = [{ name = "C", agent = "contract-agent", limit = 77 }]""")
    auditor, admin = office.user("auditor", roles=["auditor"]), office.user("admin", roles=["admin"])
    for row, words in [(Rule.objects.get(), "When amount is under “0”"), (Cap.objects.get(), "77")]:
        url = reverse(f"admin:operations_{row._meta.model_name}_change", args=[row.pk])
        for user, statuses in [(office.manager, (403, 403)), (admin, (200, 200)), (auditor, (200, 403))]:
            client.force_login(user)
            assert (client.get(url).status_code, client.post(url).status_code) == statuses
        assert words in client.get(url).text
