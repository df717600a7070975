from datetime import UTC, datetime

import pytest
import time_machine
from django.utils import timezone, translation

from audit.models import Entry
from opsconsole.people.languages import time_zones, translated, writing_for
from opsconsole.people.models import User
from opsconsole.phrases import counted, lines, phrase
from opsconsole.tools import Invalid
from tests.console.forms import decide, read
from tests.finance import applied
from tests.legalops.conftest import import_rows  # noqa: F401
from tests.office import GROUP, fresh


@pytest.fixture
def task(office, mail, import_rows):  # noqa: F811
    """Proposed late in the evening of the installation, when it is the next day further east."""

    def propose():
        import_rows(f"SZL-1,Bakım,{GROUP},2027-02-28,1 yıl,90 gün,")
        return office.propose("create_task", {"contract": "SZL-1", "title": "Yenileme", "group": GROUP})

    evening = datetime(2026, 11, 24, 23, 30, tzinfo=timezone.get_default_timezone())
    with time_machine.travel(evening.astimezone(UTC)):
        yield propose


def choose(client, **fields):
    return client.post("/preferences/", fields, follow=True)


def test_the_browser_chooses_until_the_user_does(office, client, client_of):
    assert 'lang="tr"' in client.get("/admin/login/", headers={"Accept-Language": "tr-TR,en;q=0.5"}).text
    assert 'lang="en"' in client.get("/admin/login/", headers={"Accept-Language": "de"}).text
    clerk = client_of(office.clerk)
    assert "Tercihleriniz kaydedildi." in choose(clerk, language="tr").text
    assert "Ana sayfa" in clerk.get("/", headers={"Accept-Language": "en"}).text
    assert Entry.objects.get(action="preferences.changed").facts["after"] == {"language": "tr"}
    assert translation.get_language() == "en"


@pytest.mark.parametrize("fields", [{"language": "de"}, {"time_zone": "Mars/Olympus"}])
def test_an_unknown_language_or_zone_is_refused(office, client_of, fields):
    assert list(choose(client_of(office.clerk), **fields).context["form"].errors) == list(fields)
    assert User.objects.values_list("language", "time_zone").get(pk=office.clerk.pk) == ("", "")


def test_only_places_are_offered_as_zones(monkeypatch):
    on_this_machine = {"America/New_York", "UTC", "Factory", "localtime", "build/etc/localtime"}
    monkeypatch.setattr("zoneinfo.available_timezones", lambda: on_this_machine)
    assert time_zones.__wrapped__() == [("America/New_York", "America/New York"), ("UTC", "UTC")]


def test_apply_sets_both_and_text_for_the_user_follows(office):
    applied('[[users]]\nusername = "legal-clerk"\nlanguage = "tr"\ntime_zone = "Asia/Tokyo"')
    with writing_for(User.objects.get(pk=office.clerk.pk)):
        assert (translation.gettext("Approve"), timezone.get_current_timezone_name()) == ("Onayla", "Asia/Tokyo")


def test_a_plan_reads_in_turkish_and_is_the_same_plan_in_any_language_and_zone(office, client_of, task):
    operation, manager = task(), client_of(office.manager)
    choose(manager, language="tr", time_zone="Pacific/Kiritimati")
    page = read(manager, operation)
    assert "Son ihbar günü: 28 Şub 2027 − 90 gün = 30 Kas 2026." in page
    assert f"Bir görev oluşturulur ve {GROUP} grubuna atanır." in page
    assert "25 Kas 2026, " in page
    decide(manager, operation)
    assert (fresh(operation).state, fresh(operation).digest) == ("processing", operation.digest)


def test_mail_to_a_group_is_in_the_installations_language(office, settings, mail, task):
    settings.INSTALLATION_LANGUAGE = "tr"
    office.work(office.approve(task()))
    [message] = [each for each in mail.messages if each["Subject"] == "Yeni görev: Yenileme"]
    assert "Son tarih: 24 Kas 2026" in message.get_content()


def test_values_in_a_phrase_are_neither_translated_nor_filled_in():
    text = lines(
        phrase("Create a draft for %(user)s.", user="%(user)s"),
        "Approve",
        counted("%(count)s day", "%(count)s days", 1),
    )
    assert str(text) == "Create a draft for %(user)s.\nApprove\n1 day"
    with translation.override("tr"):
        assert translated(text) == "%(user)s için bir taslak oluşturulur.\nApprove\n1 gün"


def test_a_tools_refusal_is_in_turkish_for_staff_and_in_english_for_agents(office, task):
    task()
    with translation.override("tr"), pytest.raises(Invalid) as refused:
        office.propose("create_task", {"contract": "SZL-1", "title": "Yenileme", "due_date": "2026-01-01"})
    assert refused.value.detail.startswith("The due date 2026-01-01 is in the past. Use ")
    with translation.override("tr"):
        assert translated(refused.value.words).startswith("Son tarih (1 Oca 2026) geçmişte kalıyor. ")


def test_the_log_and_the_tables_read_in_turkish(office, client_of):
    applied('[[groups]]\nname = "Satış"')
    auditor = client_of(office.user("auditor", roles=["auditor"]))
    choose(auditor, language="tr")
    rows = auditor.get("/admin/audit/entry/").text.partition("oc-trail")[2]
    assert "Eklendi: grup" in rows and "Tercihler değiştirildi" in rows and "Yapıldı" in rows
    assert "preferences.changed" not in rows
    assert f"{User.objects.count()} kullanıcı\n" in auditor.get("/admin/people/user/").text
