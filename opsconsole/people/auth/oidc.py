"""OpenID Connect's code flow, with PKCE and a nonce. Imported only when used, as its libraries are heavy."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from authlib.common.errors import AuthlibBaseError
from authlib.integrations.django_client import OAuth
from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.translation import gettext as _
from joserfc.errors import JoseError
from requests import RequestException

from opsconsole.tools import Forbidden, Json

TIMEOUT_SECONDS = 5
CLOCKS_DIFFER_SECONDS = 60

logger = logging.getLogger(__name__)


def depart(request: HttpRequest) -> HttpResponse:
    with _provider() as provider:
        redirect: HttpResponse = provider.authorize_redirect(request, settings.PUBLIC_URL + reverse("sso_return"))
        return redirect


def claims(request: HttpRequest) -> Json:
    """The claims of the ID token, once its signature, issuer, audience, nonce and time are checked."""
    expected = {
        "iss": {"essential": True, "value": settings.OIDC_ISSUER},
        "aud": {"essential": True, "value": settings.OIDC_CLIENT_ID},
        "sub": {"essential": True},
    }
    with _provider() as provider:
        token = provider.authorize_access_token(request, claims_options=expected, leeway=CLOCKS_DIFFER_SECONDS)
        if "id_token" not in token:  # else `userinfo` would be whatever the answer said, unchecked
            raise ValueError("the provider sent no ID token")
        found = dict(token["userinfo"])
        if "email_verified" not in found and "userinfo_endpoint" in provider.server_metadata:
            more = provider.userinfo(token=token)
            if more.get("sub") == found["sub"]:
                found |= {name: more.get(name) for name in ("email", "email_verified")}
        return found


@contextmanager
def _provider() -> Iterator[Any]:
    try:
        yield OAuth().register(
            "provider",
            client_id=settings.OIDC_CLIENT_ID,
            client_secret=settings.OIDC_CLIENT_SECRET,
            server_metadata_url=settings.OIDC_ISSUER.rstrip("/") + "/.well-known/openid-configuration",
            client_kwargs={
                "scope": "openid email",
                "code_challenge_method": "S256",
                "default_timeout": TIMEOUT_SECONDS,
            },
        )
    except (AuthlibBaseError, JoseError, RequestException, KeyError, RuntimeError, ValueError) as error:
        logger.warning("Single sign-on failed: %.300r", error)
        raise Forbidden("sso_failed", _("Single sign-on did not succeed. Try again, or tell an admin.")) from error
