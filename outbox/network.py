"""The one way out to the network."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from django.conf import settings

from opsconsole.tools import Mail

from . import tracing
from .destinations import credential
from .models import Destination
from .outcomes import Result
from .transports.http import HttpClient, Reader
from .transports.mail import send_mail
from .transports.mcp import Conversation
from .transports.stream import StreamClient


class Network:
    def __init__(self) -> None:
        self._http = HttpClient()
        self._streams = StreamClient()

    async def http(
        self,
        destination: Destination,
        method: str,
        path: str,
        headers: Mapping[str, str] | None = None,
        body: bytes | None = None,
        *,
        read: Reader | None = None,
    ) -> Result:
        return await self._send(destination, path, method, headers or {}, body, destination.timeout_seconds, read)

    def mcp(self, destination: Destination, path: str) -> Conversation:
        send = partial(self._send, destination, path)
        return Conversation(send, destination.timeout_seconds, _spellings(credential(destination)))

    async def _send(
        self,
        destination: Destination,
        path: str,
        method: str,
        headers: Mapping[str, str],
        body: bytes | None,
        timeout: float,
        read: Reader | None = None,
    ) -> Result:
        secret = credential(destination)
        return await self._http.send(
            method,
            destination.url + path,
            headers={**tracing.headers(), **headers, **({destination.credential_header: secret} if secret else {})},
            body=body,
            timeout=timeout,
            allow_private=destination.allow_private,
            secrets=_spellings(secret),
            read=read,
        )

    async def webhook(self, destination: Destination, url: str, body: bytes) -> Result:
        """Post JSON to a URL that is a secret. The reply is dropped, since it may repeat the URL."""
        result = await self._http.send(
            "POST",
            url,
            headers={"Content-Type": "application/json"},
            body=body,
            timeout=destination.timeout_seconds,
            allow_private=destination.allow_private,
        )
        return replace(result, reply="")

    async def stream(self, destination: Destination, name: str, fields: Mapping[str, object], *, keep: int) -> Result:
        """Append to a Redis stream. The server's URL is the destination's credential."""
        url = credential(destination)
        return await self._streams.append(url, name, fields, keep=keep, timeout=destination.timeout_seconds)

    async def mail(self, destination: Destination, mail: Mail, message_id: str) -> Result:
        return await send_mail(
            settings.EMAIL_URL,
            sender=settings.EMAIL_FROM,
            to=mail.to,
            subject=mail.subject,
            text=mail.text,
            message_id=message_id,
            timeout=destination.timeout_seconds,
        )

    async def close(self) -> None:
        await self._http.close()
        await self._streams.close()


def _spellings(secret: str) -> list[str]:
    return [secret, secret.split()[-1]] if secret else []  # with and without a scheme such as "Bearer"
