from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from django import forms
from django.contrib.auth.models import Group
from django.core.validators import MinValueValidator
from django.utils.translation import gettext_lazy as _
from unfold.widgets import UnfoldAdminTextInputWidget

from audit.entries import Actor
from opsconsole.gateway.tool_choices import ToolsForm
from opsconsole.operations.models import Agent
from opsconsole.operations.states import State
from opsconsole.own_destination import OwnDestinationForm
from opsconsole.sections import (
    UNKNOWN_NAME,
    VARIABLE,
    Edit,
    private_addresses_switch,
    sendable_variable,
    variable_key,
    with_secret,
)
from opsconsole.store import rows
from opsconsole.store.change import Change
from opsconsole.type_aliases import Json, JsonValue, Label
from outbox import messages
from outbox.destinations import decrypted
from outbox.models import Destination
from outbox.validators import check_url

from . import signatures
from .delivery import SWITCHED_OFF
from .models import Subscription

Kind = Subscription.Kind
FILTERS = ("tools", "agents", "groups", "states")
ONLY_FOR = {"url": Kind.WEBHOOK, "allow_private": Kind.WEBHOOK, "secret": Kind.WEBHOOK, "redis_env": Kind.STREAM}
# Standard Webhooks advises retries over several days (with the default backoff these take three), and 15 to 30 seconds.
PATIENCE = {"max_attempts": 160, "timeout_seconds": 15}


def _filter(label: Label, choices: Sequence[tuple[str, Label]] = ()) -> forms.MultipleChoiceField:
    return forms.MultipleChoiceField(label=label, choices=choices, required=False, error_messages=UNKNOWN_NAME)


class SubscriptionForm(OwnDestinationForm, ToolsForm):
    section, noun = "subscriptions", "subscription"
    admin_only = ("secret",)
    secret_columns, destination_prefix = {"secret_env": "encrypted_secret"}, "events-"
    file_keys = {"secret_env": variable_key("For a webhook: the variable from which apply reads the signing secret.")}

    tools, agents, groups = _filter(_("Tools")), _filter(_("Agents")), _filter(_("Groups"))
    states = _filter(_("States"), State.choices)
    url = forms.CharField(
        label=_("Webhook URL"),
        required=False,
        max_length=2000,
        help_text=_("For a webhook: http:// or https://, with no query or password."),
    )
    allow_private = private_addresses_switch()
    secret = forms.CharField(
        label=_("Signing secret"),
        required=False,
        widget=forms.PasswordInput,
        help_text=_("Leave it empty to keep the stored one. A new subscription then gets one, which is shown once."),
    )
    redis_env = forms.CharField(
        label=_("Environment variable with the Redis URL"),
        required=False,
        max_length=100,
        help_text=_("Workers read it from their own environment."),
    )

    class Meta:
        model = Subscription
        fields = ["name", "kind", "is_active", *FILTERS, "max_length"]
        help_texts = {"max_length": _("The most entries that a stream holds.")}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.made_secret = ""
        self.left_out: list[str] = []
        fields: dict[str, Any] = self.fields
        for field, model in (("agents", Agent), ("groups", Group)):
            fields[field].choices = list(model.objects.order_by("name").values_list("name", "name"))
        if not self.is_new:  # a file may still name another kind, and is told why not
            fields["kind"].widget.choices = [(self.instance.kind, self.instance.get_kind_display())]

    @classmethod
    def from_file(cls, entry: Json) -> Json:
        return with_secret(super().from_file(entry), "secret_env", "secret", _is_variable)

    def read(self, name: str) -> JsonValue:
        subscription = self.instance
        if name in FILTERS:
            return sorted(set(getattr(subscription, name)))
        if name not in ONLY_FOR:
            return super().read(name)
        in_use = subscription.destination if subscription.kind == ONLY_FOR[name] else None
        own = in_use or Destination()
        values = {"url": own.url + subscription.path, "allow_private": own.allow_private}
        return (values | {"redis_env": own.credential_env})[name]

    def own_destination(self) -> Json | None:
        if not (own := self.instance.destination):
            return None
        given = {"allow_private": self.before["allow_private"], "credential_env": self.before["redis_env"]}
        return {"name": own.name, "url": own.url} | given | PATIENCE

    def clean_kind(self) -> str:
        kind: str = self.cleaned_data["kind"]
        if not self.is_new and kind != self.before["kind"]:
            raise forms.ValidationError(_("The kind cannot be changed. Add another subscription."))
        if self.is_new and kind == Kind.TABLE and rows.execute("SHOW wal_level") != [("logical",)]:
            raise forms.ValidationError(_("Set PostgreSQL's wal_level to logical first, or nobody could read them."))
        return kind

    def clean_secret(self) -> str:
        """The new secret, or "" if it is unchanged."""
        secret, stored = self.cleaned_data["secret"], self.instance.encrypted_secret
        if secret and not signatures.is_secret(secret):
            raise forms.ValidationError(_("A signing secret is whsec_ and then 24 to 64 random bytes in Base64."))
        if secret and signatures.is_retired(self.instance, secret):
            raise forms.ValidationError(_("This secret was replaced by a rotation. Give the current one, or none."))
        return "" if stored and secret == decrypted(stored) else secret

    def clean_redis_env(self) -> str:
        return sendable_variable(self.cleaned_data["redis_env"])

    def clean(self) -> None:
        super().clean()
        data = self.cleaned_data
        if not (kind := data.get("kind")):
            return
        if not self.among_others:
            self._leave_out_hidden(kind)
        for name, needed in ONLY_FOR.items():
            if data.get(name) and kind != needed:
                self.add_error(name, _("Only a subscription of the kind “%s” has this.") % needed.label)
        if kind == Kind.WEBHOOK and self.is_new and self.among_others and data.get("secret") == "":
            self.add_error(None, _("Name the variable that holds the signing secret in secret_env."))
        if kind == Kind.STREAM and data.get("redis_env") == "":  # the console's own Redis may be emptied at any time
            self.add_error("redis_env", _("Name the variable that holds the URL of a Redis that keeps its data."))
        if kind == Kind.WEBHOOK and "url" in data:
            check_url(data["url"], allow_private=data["allow_private"])

    def _leave_out_hidden(self, kind: str) -> None:
        """The page hides the fields of other kinds, so what was typed in them before could not be corrected."""
        for name, needed in (ONLY_FOR | {"max_length": Kind.STREAM}).items():
            if kind != needed and self[name].value() and name in self.changed_data:
                self.left_out.append(name)
            if kind != needed:
                self.errors.pop(name, None)
                self.cleaned_data[name] = self.before.get(name, "")

    def write(self) -> None:
        subscription, data = self.instance, self.cleaned_data
        if subscription.kind != Kind.TABLE:
            subscription.destination = self._saved_destination()
        if subscription.kind == Kind.WEBHOOK:
            subscription.path = data["url"].removeprefix(data["url"].rstrip("/"))
            self.made_secret = signatures.new_secret() if self.is_new and not data["secret"] else ""
            if secret := data["secret"] or self.made_secret:
                signatures.replace_secret(subscription, secret)
        super().write()

    def commit(self, change: Change, actor: Actor) -> Edit | None:
        edit = super().commit(change, actor)
        if self.instance.is_active and not self.before["is_active"]:
            messages.release(change, held=SWITCHED_OFF.summary)
        return edit

    def secrets_changed(self) -> list[str]:
        return ["secret"] if self.cleaned_data["secret"] or self.made_secret else []

    def _saved_destination(self) -> Destination:
        subscription, data = self.instance, self.cleaned_data
        own = subscription.destination or Destination(name=self.destination_prefix + subscription.name, **PATIENCE)
        if subscription.kind == Kind.STREAM:
            own.credential_env = data["redis_env"]
        else:
            if own.url != (url := data["url"].rstrip("/")):
                own.url = url
                own.forget_secrets()
            own.allow_private = data["allow_private"]
        own.save()
        return own


def _is_variable(name: str) -> bool:
    return bool(VARIABLE.fullmatch(name)) and not name.startswith(signatures.PREFIX)


def _moment(label: Label) -> forms.DateTimeField:
    widget = UnfoldAdminTextInputWidget(attrs={"type": "datetime-local"})
    not_ancient = MinValueValidator(datetime(2000, 1, 1, tzinfo=UTC), _("Give a time no earlier than the year 2000."))
    return forms.DateTimeField(label=label, required=False, widget=widget, validators=[not_ancient])


class ReplayForm(forms.Form):
    operation = forms.UUIDField(label=_("Operation's id"), required=False, widget=UnfoldAdminTextInputWidget)
    since, until = _moment(_("Or everything from")), _moment(_("Until (now, if empty)"))

    def clean(self) -> None:
        data = self.cleaned_data
        if not self.errors and (any((data["since"], data["until"])) if data["operation"] else not data["since"]):
            raise forms.ValidationError(_("Give either an operation or the start of a period."))
