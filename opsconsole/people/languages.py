"""The language and the time zone in which somebody reads."""

import functools
import zoneinfo
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import date, datetime
from typing import TYPE_CHECKING

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.utils import formats, timezone, translation
from django.utils.translation import gettext, ngettext

from opsconsole.phrases import Phrase, Remark, Text
from opsconsole.store import clock

if TYPE_CHECKING:
    from .models import User


def languages() -> list[tuple[str, str]]:
    return settings.LANGUAGES


@functools.cache
def time_zones() -> list[tuple[str, str]]:
    # A machine's zone folder also has files that are no place, such as "localtime". IANA's names start with a capital.
    places = {name for name in zoneinfo.available_timezones() if name[0].isupper()} - {"Factory"}
    return [(name, name.replace("_", " ")) for name in sorted(places)]


@contextmanager
def writing_for(user: "User | None") -> Iterator[None]:
    """Use this user's language and time zone in the block, or with None the installation's."""
    language, zone = (user.language, user.time_zone) if user else ("", "")
    with translation.override(language or settings.INSTALLATION_LANGUAGE), timezone.override(zone or None):
        yield


def calendar_day(at: datetime | None = None) -> date:
    """The day in the installation's zone, by default today. Plans and last days must not follow a reader's zone."""
    return (at or clock.now()).astimezone(timezone.get_default_timezone()).date()


def day(on: date) -> str:
    return formats.date_format(on, gettext("j M Y"))


def translated(text: Text | int) -> str:
    """A phrase in the active language."""
    if isinstance(text, Remark):
        return translated(text.phrase).rstrip(".")
    if not isinstance(text, Phrase):
        return str(text)
    wording = ngettext(text.text, text.plural, int(str(text.values["count"]))) if text.plural else gettext(text.text)
    values = {name: translated(each) for name, each in text.values.items()}
    return wording % (values | {name: day(on) for name, on in text.dates.items()})


def as_phrase(label: object) -> Phrase:
    """A lazy translation, such as a choice's label, to stand in another phrase."""
    with translation.override(None):
        return Phrase(str(label))


def middleware(get_response: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    """Activate the user's language and time zone for this request only."""

    def in_the_readers_language(request: HttpRequest) -> HttpResponse:
        user = request.user
        language, zone = (user.language, user.time_zone) if user.is_authenticated else ("", "")
        language = language or translation.get_language_from_request(request)
        with translation.override(language, deactivate=True), timezone.override(zone or None):
            return get_response(request)

    return in_the_readers_language
