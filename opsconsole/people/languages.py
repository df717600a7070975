"""The language and the time zone in which somebody reads."""

import functools
import zoneinfo
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.utils import timezone, translation

if TYPE_CHECKING:
    from .models import User


def languages() -> list[tuple[str, Any]]:
    return settings.LANGUAGES


@functools.cache
def time_zones() -> list[tuple[str, str]]:
    return [(name, name.replace("_", " ")) for name in sorted(zoneinfo.available_timezones() - {"localtime"})]


@contextmanager
def writing_for(user: "User | None") -> Iterator[None]:
    """Text and times made in this block suit this user. With None, as for a group, they suit the installation."""
    language, zone = (user.language, user.time_zone) if user else ("", "")
    with translation.override(language or settings.INSTALLATION_LANGUAGE), timezone.override(zone or None):
        yield


def middleware(get_response: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    """The choice ends with the request, since its thread serves the API too."""

    def in_the_readers_language(request: HttpRequest) -> HttpResponse:
        user = request.user
        language, zone = (user.language, user.time_zone) if user.is_authenticated else ("", "")
        language = language or translation.get_language_from_request(request)
        with translation.override(language, deactivate=True), timezone.override(zone or None):
            return get_response(request)

    return in_the_readers_language
