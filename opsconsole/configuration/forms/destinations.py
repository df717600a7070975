import json

from django import forms
from django.core.validators import RegexValidator
from django.utils.translation import gettext_lazy as _

from opsconsole.gateway.http_tools.steps import calls_of, header_problem, read_steps
from opsconsole.gateway.models import Declaration
from opsconsole.sections import ConfigurationForm, sendable_variable
from opsconsole.tools import MAIL, Json
from outbox.destinations import destinations, encrypted
from outbox.models import Destination


class DestinationForm(ConfigurationForm):
    section, noun = "destinations", "destination"
    admin_only = ("credential", "forget_credential")

    credential = forms.CharField(
        label=_("New credential"),
        required=False,
        max_length=8000,
        widget=forms.PasswordInput,
        validators=[RegexValidator(r"\A[ -~]*\Z", _("Use printable ASCII, on one line."))],
        help_text=_("The header's whole value, such as “Bearer abc”. It is stored encrypted and never shown again."),
    )
    forget_credential = forms.BooleanField(label=_("Forget the stored credential"), required=False)

    class Meta:
        model = Destination
        fields = [
            *("name", "url", "allow_private", "health_path", "credential_header", "credential_env"),
            *("timeout_seconds", "settle_seconds", "max_attempts", "backoff_seconds"),
            *("breaker_failures", "breaker_reset_seconds", "concurrency"),
            *("applied_when", "refused_when", "retry_when"),
        ]
        help_texts = {
            "name": _("The name “mail”, with no address, tunes the mail server."),
            "url": _("Changing it forgets a stored credential."),
            "allow_private": _("Loopback and private addresses are refused without it."),
            "health_path": _("An open breaker probes it with a GET. Without one, with a HEAD and a waiting call."),
            "credential_env": _("Workers read it from their own environment."),
            "settle_seconds": _("How long a call that got no answer may still take effect."),
            "applied_when": _("JMESPath over status, headers and body, such as: body.ok"),
            "refused_when": _("Such a reply had no effect, and never will. For example: body.error == 'closed'"),
            "retry_when": _("Such a reply had no effect, and the call is sent again. For example: status == `503`"),
            "timeout_seconds": _("For the whole call."),
            "backoff_seconds": _("The longest first delay. It doubles with each try, up to an hour."),
            "breaker_failures": _("Failures in a row that open the breaker."),
            "breaker_reset_seconds": _("The time between an open breaker's probes."),
            "concurrency": _("Calls at once, for each worker."),
        }

    @classmethod
    def from_file(cls, entry: Json) -> Json:
        """Default the mail destination to the timeout that it has before it has a row."""
        return {"timeout_seconds": destinations()[MAIL].timeout_seconds} | entry if entry.get("name") == MAIL else entry

    def state(self) -> Json:
        values = super().state()
        seconds = {name: float(value) for name, value in values.items() if name.endswith("_seconds")}
        return values | seconds | {"stored_credential": bool(self.instance.encrypted_credential)}

    def clean_credential_env(self) -> str:
        return sendable_variable(self.cleaned_data["credential_env"])

    def clean_credential_header(self) -> str:
        header: str = self.cleaned_data["credential_header"]
        if problem := header_problem(header):
            raise forms.ValidationError(problem)
        return header

    def clean(self) -> None:
        super().clean()
        given = [name for name in ("credential_env", "credential") if self.cleaned_data.get(name)]
        if given and self.cleaned_data.get("name") == MAIL:
            self.add_error(given[0], _("The mail server's credentials come from EMAIL_URL."))
        elif len(given) > 1:
            self.add_error("credential", _("Give a credential or an environment variable, not both."))

    def check_with_others(self) -> None:
        taken = (self.instance.name, self.instance.credential_header.lower())
        for tool, steps in Declaration.objects.filter(server=None).values_list("name", "steps"):
            calls = calls_of(read_steps(json.loads(steps)))
            if any((step.destination, request.key_header.lower()) == taken for step, request in calls):
                raise forms.ValidationError({"credential_header": _("%s sends its key in this header.") % tool})

    def write(self) -> None:
        destination, data = self.instance, self.cleaned_data
        if data["credential"]:
            destination.encrypted_credential = encrypted(data["credential"])
        elif data["forget_credential"] or destination.credential_env or destination.url != self.before["url"]:
            destination.encrypted_credential = ""  # or changing the URL would leak it
        super().write()

    def secrets_changed(self) -> list[str]:
        return ["credential"] if self.cleaned_data["credential"] else []
