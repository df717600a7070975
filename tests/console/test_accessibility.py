"""Every page in Chromium, under its content security policy. New pages are found through the URL patterns."""

from contextlib import suppress
from pathlib import Path

import pytest
from axe_playwright_python.base import AXE_SCRIPT
from django.contrib import admin
from django.urls import NoReverseMatch, reverse

from opsconsole.console import urls
from tests.finance import applied, finance_file
from tests.legalops.conftest import import_rows  # noqa: F401
from tests.office import GROUP

DESK, PHONE = {"width": 1440, "height": 900}, {"width": 375, "height": 800}
WATCH_POLICY = """window.refused = [];
    addEventListener("securitypolicyviolation", it => refused.push(`${it.violatedDirective} ${it.blockedURI}`))"""
STILL = "*, ::before, ::after { transition: none !important; animation: none !important }"
SERIOUS = """async only => {
    const found = await axe.run({resultTypes: ["violations"], preload: false, ...(only && {runOnly: only})});
    return found.violations.filter(each => ["serious", "critical"].includes(each.impact))
        .flatMap(each => each.nodes.slice(0, 3).map(node => `${each.id}: ${node.html.slice(0, 200)}`));
}"""
SIDEWAYS = """() => [...document.querySelectorAll("html, #main, #main :not(textarea, input, select)")]
    .filter(each => each.matches("html, #main") || /auto|scroll/.test(getComputedStyle(each).overflowX))
    .filter(each => each.scrollWidth > each.clientWidth + 1)
    .map(each => `scrolls sideways: ${each.outerHTML.slice(0, 200)}`)"""
COLOUR_ALONE = """() => [...document.querySelectorAll(".oc-good, .oc-warn, .oc-bad, .oc-info")]
    .filter(each => !each.textContent.trim() && !each.closest("[role=img], [aria-hidden=true]"))
    .map(each => `only its colour speaks: ${each.outerHTML.slice(0, 200)}`)"""


@pytest.fixture
def reader(office):
    return office.user("head-of-legal", member_of=[GROUP], manages=[GROUP], roles=["admin", "operator"])


@pytest.fixture
def operations(office, reader, stuck, mail, import_rows):  # noqa: F811
    """One at the gate, one that is done and one that is stuck, in an office with a row in its main tables."""
    applied(finance_file())
    import_rows(*(f"SZL-{n},Bakım sözleşmesi,{GROUP},2099-02-28,1 yıl,90 gün,Madde 12." for n in (1, 2)))
    task = {"title": "Yenileme kararını değerlendir", "group": GROUP}
    done, waiting = (office.propose("create_task", task | {"contract": f"SZL-{n}"}) for n in (1, 2))
    return [waiting, office.work(office.approve(done)), stuck]


def addresses(operations):
    """Each page of the console, and each table's list, its form for a new row and its first row."""
    found = {}
    for name in (each.name for each in urls.urlpatterns if each.name):
        for arguments in ([operations[0].id], []):
            with suppress(NoReverseMatch):
                found[name] = reverse(name, args=arguments)
    found |= {f"operation-{each.state}": each.get_absolute_url() for each in operations[1:]}
    for model in admin.site._registry:
        name, row = f"{model._meta.app_label}_{model._meta.model_name}", model._default_manager.first()
        found |= {f"{name}-{view}": reverse(f"admin:{name}_{view}") for view in ("changelist", "add")}
        if row:
            found[f"{name}-row"] = reverse(f"admin:{name}_change", args=[row.pk])
    return found | {"password": reverse("admin:password_change")}


def findings(page, url, shots):
    """In light at a desk, then in dark on a phone, where only what can differ is checked again."""
    page.emulate_media(color_scheme="light")
    page.set_viewport_size(DESK)
    page.goto(url)
    page.add_style_tag(content=STILL)
    page.evaluate(AXE_SCRIPT)
    found = page.evaluate(SERIOUS) + page.evaluate(COLOUR_ALONE)
    if shots:
        page.screenshot(path=f"{shots}-desk.png", full_page=True)
    page.emulate_media(color_scheme="dark")
    page.evaluate("document.documentElement.classList.add('dark')")
    found += [f"dark {each}" for each in page.evaluate(SERIOUS, ["color-contrast", "link-in-text-block"])]
    page.set_viewport_size(PHONE)
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    found += page.evaluate(SIDEWAYS)
    if shots:
        page.screenshot(path=f"{shots}-phone.png", full_page=True)
    return found + [f"the policy refused {each}" for each in page.evaluate("refused")]


@pytest.mark.parametrize("language", ["tr", pytest.param("en", marks=pytest.mark.slow)])  # Turkish runs longer
def test_every_page_is_accessible(language, reader, operations, client_of, live_server, browser, pytestconfig):
    page, client = browser.new_page(locale=language), client_of(reader)
    page.set_default_timeout(120_000)
    page.add_init_script(WATCH_POLICY)
    folder, problems = pytestconfig.getoption("screenshots"), {}

    def visit(pages):
        for name, address in pages.items():
            if found := findings(page, live_server.url + address, folder and Path(folder, f"{language}-{name}")):
                problems[name] = found

    visit({"sign-in": reverse("admin:login"), "setup": reverse("setup", args=["spent"]), "missing": "/missing/"})
    session = client.cookies["sessionid"]
    page.context.add_cookies([{"name": session.key, "value": session.value, "url": live_server.url}])
    pages = {}
    for name, address in addresses(operations).items():
        answer = client.get(address, follow=True)
        is_page = answer.status_code == 200 and answer["Content-Type"].startswith("text/html")
        if is_page and answer.request["PATH_INFO"] not in pages.values():
            assert "default-src 'self'" in answer["Content-Security-Policy"]
            pages[name] = answer.request["PATH_INFO"]
    assert {"home", "operation", "preferences", "people_user-add", "legalops_task-row"} <= set(pages)
    visit(pages)
    assert not problems, "\n".join(f"{name}: {each}" for name, found in problems.items() for each in found)


def test_each_check_can_fail(page):
    body = """<html lang="en"><title>Faults</title><script>1</script><button></button><span class="oc-bad"></span>
        <style>.dark p { color: #ddd; background: #fff }</style><p style="width: 600px">Wide and faint</p>"""
    headers = {"Content-Type": "text/html", "Content-Security-Policy": "script-src 'self'"}
    page.route("**/*", lambda route: route.fulfill(body=body, headers=headers))
    page.add_init_script(WATCH_POLICY)
    found = "\n".join(findings(page, "http://127.0.0.1/", None))
    for fault in ("button-name", "only its colour", "dark color-contrast", "scrolls sideways", "the policy refused"):
        assert fault in found
