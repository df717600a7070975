"""The one way out over SMTP: hand a message over at most once, and say what became of it."""

import asyncio
import email.policy
import re
from base64 import b64encode
from collections import deque
from collections.abc import Awaitable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from email.header import Header
from email.message import EmailMessage
from email.utils import format_datetime, formataddr, parseaddr
from urllib.parse import quote, unquote, urlsplit

import aiosmtplib
import idna

from opsconsole.store import clock
from outbox import summaries
from outbox.outcomes import Cause, Outcome, Result
from outbox.transports.replies import network_trouble, one_line, storable

PORTS = {"smtp": 25, "smtp+tls": 587, "smtps": 465}
ABOUT_CREDENTIALS = (530, 534, 535, 538)
# A server may refuse the sender only at RCPT or DATA. The codes are RFC 3463's, Gmail's 5.4.5 and Exchange's 5.7.x.
ABOUT_SENDER_OR_QUOTA = re.compile(
    r"^[45]\.(1\.[78]|4\.5|7\.(60|23[23]))\b|sender address rejected|sender verify failed|SendAsDenied"
    r"|SubmissionQuotaExceeded|\b(daily|sending) [a-z ]{0,20}(quota|limit)",
    re.IGNORECASE,
)
QUIT_SECONDS = 1.0
RECIPIENTS_AT_ONCE = 100  # all that a server has to take in one transaction (RFC 5321, 4.5.3.1.8)
TOO_MANY = re.compile(r"^[45]\.5\.3\b|too many recipients", re.IGNORECASE)

LOCAL_PART = re.compile(r"[\w!#$%&'*+/=?^`{|}~-]+(\.[\w!#$%&'*+/=?^`{|}~-]+)*", re.ASCII)
CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]+")
# Headers are encoded here and go out untouched: the email package would decode text that looks like an encoded word.
POLICY = email.policy.SMTP.clone(refold_source="none")


async def send_mail(
    url: str, *, sender: str, to: Sequence[str], subject: str, text: str, message_id: str, timeout: float
) -> Result:
    """Send plain text through the server at `url`, within `timeout` seconds in all. Raises nothing but cancellation."""
    deadline = asyncio.get_running_loop().time() + timeout
    sender_name, sender_address = parseaddr(sender)
    if not (origin := _mailbox(sender_address)):
        return Result(Outcome.NOT_APPLIED, "not sent: EMAIL_FROM is not a mail address")
    domain = origin.rpartition("@")[2]
    try:
        smtp, secrets = _client(url, domain)
    except (KeyError, ValueError):
        return Result(Outcome.NOT_APPLIED, "not sent: EMAIL_URL is not valid")

    mailboxes = {address: _mailbox(address) for address in to}
    recipients = list(dict.fromkeys(filter(None, mailboxes.values())))
    refused = [f"{address} (not a mail address)" for address, mailbox in mailboxes.items() if not mailbox]
    dialogue = _Dialogue(smtp, secrets, refused)
    if not recipients:
        return dialogue.result(Outcome.REFUSED, "no recipient")

    in_step = False  # whether the server has answered all that it was told, and waits for a command
    try:
        author = formataddr((_header_text(sender_name), origin))
        message = _compose(author, recipients, subject, text, f"<{quote(message_id, safe='')}@{domain}>")
        async with asyncio.timeout_at(deadline):
            result = await dialogue.deliver(origin, recipients, message)
        in_step = True
    except Exception as error:
        result, in_step = dialogue.broken_off(error), isinstance(error, aiosmtplib.SMTPResponseException)
    finally:
        with closing(smtp), suppress(Exception):  # the outcome is settled, whatever becomes of the goodbye
            if in_step:
                async with asyncio.timeout_at(deadline):
                    await smtp.quit(timeout=QUIT_SECONDS)
    return result


@dataclass(slots=True)
class _Dialogue:
    """One conversation with the server. How far it got decides what a failure means."""

    smtp: aiosmtplib.SMTP
    secrets: list[str] = field(repr=False)
    refused: list[str]
    refusal: aiosmtplib.SMTPRecipientRefused | None = None  # the latest
    admitted: bool = False
    body_sent: bool = False
    reached: int = 0  # recipients of the transactions that the server has confirmed

    async def deliver(self, origin: str, recipients: list[str], message: bytes) -> Result:
        await self.smtp.connect()
        self.admitted = True
        waiting, confirmation = deque(recipients), None
        while waiting:
            await _positive(self.smtp.mail(origin))
            if accepted := await self._offer(waiting):
                confirmation = await self._hand_over(message)
                self.reached += accepted
        if confirmation is None:
            assert self.refusal
            return self._replied(Outcome.REFUSED, self.refusal.code, self.refusal.message)
        return self._replied(Outcome.APPLIED, confirmation.code, confirmation.message)

    async def _hand_over(self, message: bytes) -> aiosmtplib.SMTPResponse:
        # Not SMTP.data(), whose errors do not tell whether the body had left.
        reply = await self.smtp.execute_command(b"DATA")
        if reply.code != 354:
            raise aiosmtplib.SMTPResponseException(reply.code, reply.message)
        if not (protocol := self.smtp.protocol):
            raise aiosmtplib.SMTPServerDisconnected("Connection lost")
        self.body_sent = True
        protocol.write(message.replace(b"\r\n.", b"\r\n..") + b".\r\n")
        reply = await protocol.read_response()
        if not 200 <= reply.code < 300:
            raise aiosmtplib.SMTPResponseException(reply.code, reply.message)
        return reply

    async def _offer(self, waiting: deque[str]) -> int:
        """Name recipients until the transaction is full. Returns how many the server accepted."""
        accepted = 0
        while waiting and accepted < RECIPIENTS_AT_ONCE:
            try:
                await _positive(self.smtp.rcpt(waiting[0]))
                accepted += 1
            except aiosmtplib.SMTPRecipientRefused as refusal:
                if accepted and TOO_MANY.search(refusal.message):
                    break
                if not _is_final(refusal):
                    raise  # send to nobody now, or the next attempt would reach the others twice
                self.refusal = refusal
                self.refused.append(f"{waiting[0]} ({refusal.code})")
            waiting.popleft()
        return accepted

    def broken_off(self, error: Exception) -> Result:
        result = self._failed(error)
        if self.reached:  # neither safe to repeat nor without effect
            return replace(result, outcome=Outcome.UNKNOWN, summary=f"sent to {self.reached}, then: {result.summary}")
        return result

    def _failed(self, error: Exception) -> Result:
        if isinstance(error, aiosmtplib.SMTPResponseException) and 400 <= error.code < 600:
            # A server that will not greet or admit us has said nothing about this message.
            for_good = self.admitted and not isinstance(error, aiosmtplib.SMTPHeloError) and _is_final(error)
            result = self._replied(Outcome.REFUSED if for_good else Outcome.NOT_APPLIED, error.code, error.message)
            return replace(result, cause=Cause.ACCOUNT) if _is_about_us(error) else result
        trouble = network_trouble(error) or (
            str(error) if isinstance(error, aiosmtplib.SMTPException) else type(error).__name__
        )
        if self.body_sent:
            return self.result(Outcome.UNKNOWN, summaries.UNANSWERED % {"why": trouble})
        return self.result(Outcome.NOT_APPLIED, summaries.NOT_SENT % {"why": trouble})

    def _replied(self, outcome: Outcome, code: int, reply: str) -> Result:
        return self.result(outcome, f"SMTP {code}", code, reply)

    def result(self, outcome: Outcome, summary: str, code: int | None = None, reply: str = "") -> Result:
        summary = one_line(summary, self.secrets)
        if self.refused:
            summary += f"; refused: {', '.join(self.refused)}"
        return Result(outcome, one_line(summary), code, storable(reply, self.secrets))


async def _positive(command: Awaitable[aiosmtplib.SMTPResponse]) -> None:
    """Whether a reply is a success, by its first digit (RFC 5321, 4.2). aiosmtplib accepts fewer codes."""
    try:
        await command
    except aiosmtplib.SMTPResponseException as error:
        if not 200 <= error.code < 300:
            raise


def _is_about_us(error: aiosmtplib.SMTPResponseException) -> bool:
    """Whether the refusal is about our account (password, sender or quota) and not about this message."""
    sender_refused = isinstance(error, aiosmtplib.SMTPSenderRefused) and error.code >= 500
    return sender_refused or error.code in ABOUT_CREDENTIALS or bool(ABOUT_SENDER_OR_QUOTA.search(error.message))


def _is_final(error: aiosmtplib.SMTPResponseException) -> bool:
    if _is_about_us(error):
        return False
    if isinstance(error, aiosmtplib.SMTPRecipientRefused) and error.code == 552:
        # Old servers answer 552 for 452 (RFC 5321, 4.5.3.1.10), unless an enhanced code says otherwise.
        return error.message.startswith("5.") and not TOO_MANY.search(error.message)
    return 500 <= error.code < 600


def _client(url: str, domain: str) -> tuple[aiosmtplib.SMTP, list[str]]:
    """An unconnected client, and its password in each form in which the server will see it."""
    parts = urlsplit(url)
    default_port = PORTS[parts.scheme]
    if not parts.hostname or parts.path.strip("/") or parts.query or parts.fragment:
        raise ValueError("not just a server")  # such as a password with a bare slash, which would be read as the host
    user, password = unquote(parts.username or ""), unquote(parts.password or "")
    if_offered = None  # smtp:// is plain, but a password is not sent in the clear when there is a choice
    smtp = aiosmtplib.SMTP(
        hostname=parts.hostname,
        port=parts.port or default_port,
        username=user or None,
        password=password or None,
        use_tls=parts.scheme == "smtps",
        start_tls=if_offered if parts.scheme == "smtp" and user else parts.scheme == "smtp+tls",
        local_hostname=domain,  # the default asks DNS for this machine's name, which can take many seconds
        timeout=None,
    )
    encoded = [b64encode(form.encode()).decode() for form in (password, f"\0{user}\0{password}")]
    return smtp, [password, *encoded] if password else []


def _mailbox(address: str) -> str | None:
    """The address in ASCII, or None unless it is exactly one plain address."""
    local, _, domain = address.strip().rpartition("@")
    if len(address) > 254 or not LOCAL_PART.fullmatch(local):
        return None
    try:
        return f"{local}@{idna.encode(domain, uts46=True).decode()}"
    except ValueError:
        return None


def _compose(author: str, recipients: list[str], subject: str, text: str, message_id: str) -> bytes:
    subject = _header_text(subject)
    is_plain = subject.isascii() and "=?" not in subject and len(subject) <= 900  # a line may have 998 characters
    message = EmailMessage(POLICY)
    message.set_raw("From", author)
    message.set_raw("To", ",\n ".join(recipients))
    message.set_raw("Subject", subject if is_plain else Header(subject, "utf-8", header_name="Subject").encode())
    message.set_raw("Date", format_datetime(clock.now()))
    message.set_raw("Message-ID", message_id)
    message.set_content(text.encode(errors="replace").decode(), cte="quoted-printable")
    return message.as_bytes()


def _header_text(text: str) -> str:
    return CONTROLS.sub(" ", text).strip().encode(errors="replace").decode()
