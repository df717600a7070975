import pytest
from django.contrib.auth.models import Group
from django.core.management import CommandError, call_command

from audit.models import Entry
from opsconsole.legalops.models import Settings
from opsconsole.operations import agents, tool_registry
from opsconsole.operations.models import Agent
from opsconsole.people.models import User
from opsconsole.tools import Invalid
from outbox.destinations import destinations
from tests.finance import applied, finance_file
from tests.office import at_once

pytestmark = pytest.mark.usefixtures("office")


@pytest.fixture
def run(tmp_path, capsys):
    def run(content, *options):
        (file := tmp_path / "setup.toml").write_bytes(content.encode() if isinstance(content, str) else content)
        call_command("apply", file, *options)
        return capsys.readouterr().out.splitlines()

    return run


def test_a_file_in_any_order_is_applied_once(run):
    assert run(finance_file()) == [
        "Created group Finance",
        "Created user finance-manager",
        "Created user finance-clerk",
        "Created destination billing",
        "Created tool pay_invoice",
        "Created agent billing-agent",
    ]
    entries = Entry.objects.count()
    assert run(finance_file()) == ["Nothing to change."]
    assert run(b"\xef\xbb\xbf" + finance_file().replace("\n", "\r\n").encode()) == ["Nothing to change."]
    assert Entry.objects.count() == entries
    assert Agent.objects.get(name="billing-agent").tools == ["create_task", "pay_invoice"]
    assert not User.objects.get(username="finance-clerk").has_usable_password()


def test_a_key_that_is_left_out_keeps_its_value_and_a_list_replaces(run):
    run(finance_file())
    change = 'users = [{ username = "finance-manager", manages = [] }]'
    assert run(change) == ['Changed user finance-manager: manages ["Finance"] -> []']
    user = User.objects.get(username="finance-manager")
    assert (user.member_of, user.email, user.manages.count()) == ({"Finance"}, "finance-manager@example.com", 0)
    facts = Entry.objects.get(action="user.changed").facts
    assert (facts["before"]["manages"], facts["after"]["manages"]) == (["Finance"], [])


def test_a_dry_run_says_what_would_change_and_leaves_nothing(run):
    entries = Entry.objects.count()
    assert "Would create tool pay_invoice" in run(finance_file(), "--dry-run")
    assert (tool_registry.find("pay_invoice"), Entry.objects.count()) == (None, entries)
    assert not Group.objects.filter(name="Finance").exists()


def test_a_mistake_in_the_last_entry_leaves_nothing(run):
    entries = Entry.objects.count()
    with pytest.raises(CommandError, match=r"setup.toml: agent 'billing-agent': sponsor: “nobody” does not exist"):
        run(finance_file().replace('sponsor = "finance-clerk"', 'sponsor = "nobody"'))
    assert not Group.objects.filter(name="Finance").exists()
    assert Entry.objects.count() == entries


def test_two_runs_at_once_create_everything_once():
    first, second = at_once(lambda: applied(finance_file()), lambda: applied(finance_file()))
    assert sorted([len(first), len(second)]) == [0, 6]


def test_a_password_is_set_only_when_it_differs_and_is_never_recorded(run, monkeypatch):
    text = 'users = [{ username = "legal-clerk", password_env = "CLERK_PASSWORD" }]'
    monkeypatch.setenv("CLERK_PASSWORD", " seven green kettles ")
    assert run(text) == ["Changed user legal-clerk: password"]
    user = User.objects.get(username="legal-clerk")
    assert user.check_password(" seven green kettles ")
    assert run(text) == ["Nothing to change."]
    assert User.objects.get(username="legal-clerk").password == user.password
    details = Entry.objects.get(action="user.changed").details
    assert "kettles" not in details
    assert user.password not in details
    monkeypatch.setenv("CLERK_PASSWORD", "short")
    with pytest.raises(CommandError, match="password_env: This password is too short"):
        run(text)


@pytest.mark.parametrize("removal", ["roles = []", "is_active = false"])
def test_the_last_admin_goes_only_if_the_same_file_names_another(removal):
    applied('users = [{ username = "first", roles = ["admin"] }]')
    with pytest.raises(Invalid, match="last active admin"):
        applied(f'users = [{{ username = "first", {removal} }}]')
    assert (
        len(applied(f'users = [{{ username = "first", {removal} }}, {{ username = "next", roles = ["admin"] }}]')) == 2
    )


def test_the_mail_destination_and_a_packs_settings_are_tuned():
    text = 'destinations = [{ name = "mail", max_attempts = 3 }]\nlegalops = { task_lead_days = 20 }'
    assert applied(text) == [("mail", None), ("", ["task_lead_days"])]
    assert (destinations()["mail"].max_attempts, Settings.objects.get().task_lead_days) == (3, 20)
    assert destinations()["mail"].timeout_seconds == 40
    applied('destinations = [{ name = "mail", timeout_seconds = 300 }]')
    assert applied(text) == []


def test_a_stray_space_in_a_name_and_a_scheme_in_capitals_are_read_as_meant(run):
    text = 'destinations = [{ name = "d ", url = "HTTPS://example.com/A" }]'
    assert (run(text), run(text)) == (["Created destination d"], ["Nothing to change."])
    assert destinations()["d"].url == "https://example.com/A"


def destination(keys):
    return f'destinations = [{{ name = "d", url = "https://example.com", {keys} }}]'


MISTAKES = [
    ("[[user]]", "Unknown section 'user'. Did you mean users?"),
    ("[[USERS]]", "Did you mean users?"),
    ("[[steps]]", "Unknown section 'steps'. Use one of these: groups, users,"),
    ("[[groups]]\r\nname = “A”", "column 8). There is a left double quotation mark there."),
    ('[[groups]]\nname =\u00a0"A"', "There is a no-break space there."),
    ('[[groups]]\rname = "A"', "End lines with LF or CRLF."),
    ('users = [{ username = "Legal-Clerk", is_active = false }]', "username: “legal-clerk” exists already."),
    ('agents = [{ name = "Contract-Agent", sponsor = "legal-clerk" }]', "name: “contract-agent” exists already."),
    ('groups = [{ name = "Satış" }, { name = "SATIŞ" }]', "“Satış” exists already."),
    ('groups = [{ name = "Müdür" }, { name = "Mu\u0308\u200bdür" }]', "“Müdür” exists already."),
    ('users = [{ username = "u", language = "TR" }]', "language: “TR” is not a choice. Did you mean tr?"),
    ('users = [{ username = "u", password_env = "seven kettles" }]', "password_env: Give the name of an environment"),
    ("[users]", "[[users]]"),
    ("[[legalops]]", "one table: [legalops]"),
    ("users = ", "This is not TOML"),
    ("[[groups]]", "group number 1: name: This field is required."),
    ('groups = [{ name = "A" }, { name = "A" }]', "group 'A': It is declared twice."),
    ("groups = [{ name = 7 }]", "group number 1: name: Give text in quotes."),
    ('groups = [{ name = "a\\u0000" }]', "name: Give text"),
    ('users = [{ username = "u", role = [] }]', "user 'u': role: Unknown key. Did you mean roles?"),
    ('users = [{ username = "u", new_password = "seven green kettles" }]', "new_password: Unknown key."),
    ('users = [{ username = "u", roles = "admin" }]', "roles: Give a list"),
    ('users = [{ username = "u", roles = ["boss"] }]', "“boss” is not a role"),
    ('users = [{ username = "u", is_active = "no" }]', "is_active: Give true or false."),
    ('users = [{ username = "u", email = "u" }]', "email: Enter a valid email address."),
    ('users = [{ username = "u", member_of = ["Sales"] }]', "member_of: “Sales” does not exist."),
    ('users = [{ username = "u", password_env = "UNSET_PASSWORD" }]', "variable UNSET_PASSWORD is not set"),
    ('users = [{ username = "legal-manager", roles = ["auditor"] }]', "manages: A user whose only role is auditor"),
    ('agents = [{ name = "a" }]', "sponsor: This field is required."),
    ('agents = [{ name = "contract-agent", tools = ["fly"] }]', "tools: “fly” does not exist."),
    ('agents = [{ name = "contract-agent", rate_per_minute = true }]', "Give a whole number."),
    ('destinations = [{ name = "d" }]', "url: Give an http"),
    ('destinations = [{ name = "mail", credential_env = "X" }]', "come from EMAIL_URL"),
    (destination("timeout_seconds = nan"), "timeout_seconds: Enter a number."),
    (destination("timeout_seconds = 0"), "timeout_seconds: Ensure"),
    (destination('credential = "abc"'), "credential: Unknown key. Did you mean credential_env?"),
    (destination('credential_header = "host"'), "sets the host header itself"),
    (destination('credential_env = "Bearer abc"'), "not its value"),
    *[
        (destination(f'credential_env = "{name}"'), "belongs to the console")
        for name in ("OPSCONSOLE_SECRET", "DATABASE_URL", "redis_url", "EMAIL_URL")
    ],
    ("legalops = { task_lead_days = 999 }", "legalops: task_lead_days: Ensure"),
]


def test_each_mistake_gets_one_line_that_names_entry_and_key(run):
    for text, expected in [*MISTAKES, ('groups = [{ name = "Satış" }]'.encode("cp1254"), "UTF-8")]:
        with pytest.raises(CommandError) as refusal:
            run(text)
        assert expected in str(refusal.value)
        assert "\n" not in str(refusal.value)
    with pytest.raises(CommandError, match="No such file"):
        call_command("apply", "missing.toml")


def test_token_prints_a_working_token_and_nothing_else(capsys):
    call_command("token", "contract-agent")
    assert agents.authenticate(capsys.readouterr().out.removesuffix("\n")).name == "contract-agent"
    with pytest.raises(CommandError, match="no agent 'nobody'"):
        call_command("token", "nobody")
    applied('agents = [{ name = "contract-agent", is_active = false }]')
    with pytest.raises(CommandError, match="not active"):
        call_command("token", "contract-agent")


def test_digest_only_is_set_by_its_key_and_kept_without_it():
    for line, expected in [("digest_only = true", True), ("", True), ("digest_only = false", False)]:
        applied(f'[[users]]\nusername = "reader"\n{line}')
        assert User.objects.get(username="reader").digest_only is expected
