"""A remark is stored as English with its message id and values. Nothing is read back out of the English."""

import pytest
from django.db import connection
from django.utils import translation

from audit import masking
from audit.entries import WORKER, record
from audit.models import Entry
from opsconsole.people.languages import translated
from opsconsole.phrases import packed, remark, unpacked
from opsconsole.store import rows
from opsconsole.store.change import Change
from outbox.models import Breaker
from outbox.summaries import AT_DESTINATION, NOT_SENT, TIMED_OUT

SEEN = AT_DESTINATION % {"destination": "a: b", "why": NOT_SENT % {"why": TIMED_OUT}}
ENGLISH = "a: b: not sent: timed out"


def in_turkish(text):
    with translation.override("tr"):
        return translated(text)


def recorded(**options):
    with Change() as change:
        entry = record(change, WORKER, "step.attempted", details={"saw": SEEN}, **options)
    return Entry.objects.get(pk=entry.pk)


def test_a_column_keeps_the_phrase_through_the_orm_and_through_prepared_statements(db):
    Breaker.objects.create(destination="orm", last_failure=SEEN)
    with Change() as change:
        change.add(Breaker(destination="prepared", last_failure=SEEN))
    read = [*Breaker.objects.all(), *rows.by_id(Breaker, ["orm", "prepared"]).values()]
    assert [each.last_failure for each in read] == [ENGLISH] * 4
    assert {in_turkish(each.last_failure) for each in read} == {in_turkish(SEEN)}
    assert "not sent" not in in_turkish(SEEN)
    assert "timed out" not in in_turkish(SEEN)


@pytest.mark.parametrize("old", [ENGLISH, "100% of it", "one\x1etwo"])
def test_an_old_row_reads_as_it_was_stored(db, old):
    Breaker.objects.create(destination="old")
    with connection.cursor() as cursor:
        cursor.execute("UPDATE outbox_breaker SET last_failure = %s", [old])
    assert in_turkish(Breaker.objects.get().last_failure) == old


def test_somebodys_own_text_is_never_taken_for_a_phrase():
    assert in_turkish(unpacked(packed(packed(SEEN)))) == packed(SEEN)


def test_a_value_that_the_sentence_does_not_show_is_not_stored():
    assert "hunter2" not in packed(remark("%(order)s has moved") % {"order": 7, "password": "hunter2"})


def test_an_entry_keeps_the_english_and_the_phrase(db):
    entry = recorded()
    assert entry.facts["saw"] == ENGLISH
    assert in_turkish(masking.shown(entry)["saw"]) == in_turkish(SEEN)
    assert masking.shown(entry).keys() == {"by", "saw"}


def test_a_masked_value_is_not_kept_in_a_phrase(db):
    entry = recorded(masked={"saw": "•••: not sent: timed out"})
    assert "a: b" not in entry.details
    assert masking.shown(entry, reveal=True)["saw"] == ENGLISH
    assert "a: b" not in packed(masking.each_text(SEEN, lambda text: text.replace("a: b", "•••")))
