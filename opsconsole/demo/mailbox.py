"""A mail server that keeps what it gets and passes nothing on, and the page that shows it."""

import asyncio
import time
from email import message_from_bytes, policy
from email.message import EmailMessage
from pathlib import Path

from aiohttp import web
from aiosmtpd.smtp import SMTP, Envelope, Session
from django.template.loader import render_to_string

from opsconsole.launcher.ports import LOOPBACK

SHOWN = 100


class Mailbox:
    def __init__(self, folder: Path, port: int) -> None:
        folder.mkdir(exist_ok=True)
        self.folder, self.port = folder, port
        self.server: asyncio.Server | None = None

    async def start(self) -> None:
        if not self.server:
            loop = asyncio.get_running_loop()
            self.server = await loop.create_server(lambda: SMTP(self, hostname="localhost"), LOOPBACK, self.port)

    def stop(self) -> None:
        if self.server:
            self.server.close()
            self.server.close_clients()
            self.server = None

    async def handle_DATA(self, server: SMTP, session: Session, envelope: Envelope) -> str:
        name = f"{time.time_ns()}.eml"  # noqa: TID251 - only to keep them in order
        (self.folder / name).write_bytes(envelope.original_content or b"")
        return "250 OK"

    def newest(self) -> list[EmailMessage]:
        paths = sorted(self.folder.glob("*.eml"), reverse=True)[:SHOWN]
        return [message_from_bytes(path.read_bytes(), policy=policy.default) for path in paths]

    async def page(self, request: web.Request) -> web.Response:
        mails = [
            {"subject": mail["Subject"], "to": mail["To"], "date": mail["Date"], "text": _text(mail)}
            for mail in self.newest()
        ]
        return web.Response(text=render_to_string("demo/mail.html", {"mails": mails}), content_type="text/html")


def _text(mail: EmailMessage) -> str:
    body = mail.get_body(("plain",))
    return body.get_content().strip() if body else ""
