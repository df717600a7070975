from pathlib import Path

from playwright.sync_api import expect

from audit import tree
from audit.bundles import contents
from tests.accessibility import WATCH_POLICY, findings


def test_an_auditor_finds_an_operation_and_takes_it_away(office, stuck, client_of, live_server, page, pytestconfig):
    office.reject(office.propose(arguments={"invoice": "B-2"}))
    session = client_of(office.user("auditor", roles=["auditor"])).cookies["sessionid"]
    page.context.add_cookies([{"name": session.key, "value": session.value, "url": live_server.url}])
    page.add_init_script(WATCH_POLICY)
    page.goto(live_server.url)
    page.get_by_role("link", name="Audit entries").click()
    page.get_by_label("Actor").fill("legal-manager")
    page.get_by_label("From").fill("2020-01-01T09:30")
    page.get_by_role("button", name="Show").click()
    expect(page.get_by_label("From")).to_have_value("2020-01-01T09:30")
    expect(page.get_by_role("link", name="contract-agent proposed it")).to_have_count(0)
    page.get_by_role("link", name="Pay A-1").first.click()
    expect(page.get_by_role("link", name="contract-agent proposed it")).to_have_count(1)

    def download(button):
        with page.expect_download() as started:
            page.get_by_role("button", name=button).click()
        return started.value.path()

    table = download("Export CSV").read_text("utf-8-sig")
    assert "legal-manager approved it" in table and "B-2" not in table

    with download("Bundle with proofs").open("rb") as file:
        assert contents.verify(file, tree.verifiers()).scope.operation == stuck.id

    page.get_by_role("link", name="Printable report").click()
    expect(page.get_by_role("heading", name="legal-manager approved it")).to_be_visible()
    expect(page.get_by_role("button", name="Print")).to_be_visible()
    page.emulate_media(media="print")
    expect(page.get_by_role("button", name="Print")).to_be_hidden()
    if folder := pytestconfig.getoption("screenshots"):
        page.pdf(path=Path(folder, "report.pdf"))
        page.emulate_media(media="screen")
        assert not findings(page, Path(folder, "report"))
        page.goto(live_server.url + "/admin/audit/entry/")
        assert not findings(page, Path(folder, "log"))
