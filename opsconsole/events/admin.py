from datetime import datetime
from typing import Any
from uuid import UUID

from django.contrib import admin, messages
from django.contrib.admin.utils import quote
from django.db.models import Count, Model, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern, path
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST

from opsconsole.people.admin_permissions import user_of
from opsconsole.people.section_admin import ConfigurationAdmin
from opsconsole.tools import Conflict
from opsconsole.type_aliases import Label
from outbox.models import Breaker, Message

from . import replay, signatures
from .forms import FILTERS, ReplayForm, SubscriptionForm
from .models import Logged, Subscription

PAGE = "admin:events_subscription_change"


@admin.register(Subscription)
class SubscriptionAdmin(ConfigurationAdmin):
    purpose = _("A subscription tells another system when an operation changes.")
    form = SubscriptionForm
    list_display = ["name", "kind", "goes_to", "is_active"]
    list_select_related = ["destination"]
    search_fields = ["name"]
    fieldsets = [
        (None, {"fields": ["name", "kind", "is_active", "url", "allow_private", "secret", "redis_env", "max_length"]}),
        (_("Filters"), {"fields": FILTERS, "description": _("A filter with nothing ticked lets everything through.")}),
    ]
    conditional_fields = {
        **dict.fromkeys(["url", "allow_private", "secret"], "kind == 'webhook'"),
        **dict.fromkeys(["redis_env", "max_length"], "kind == 'stream'"),
    }
    change_form_outer_before_template = "events/delivery.html"  # type: ignore[assignment]

    def get_urls(self) -> list[URLPattern]:
        views = {"rotate_secret": self.rotate, "replay_events": self.replay, "stop_replays": self.stop}
        own = [
            path(f"<str:name>/{name}/", self.admin_site.admin_view(require_POST(view)), name=name)
            for name, view in views.items()
        ]
        return [*own, *super().get_urls()]

    def render_change_form(
        self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any
    ) -> HttpResponse:
        if subscription := context["original"]:
            queued = Message.objects.filter(destination=subscription.destination_id or "")
            context["queue"] = queued.aggregate(all=Count("pk"), dead=Count("pk", filter=Q(dead_at__isnull=False)))
            context["breaker"] = Breaker.objects.filter(destination=subscription.destination_id or "").first()
            context |= {"replay_form": ReplayForm(auto_id="replay_%s"), "goes_to": self.goes_to(subscription)}
        return super().render_change_form(request, context, *args, **kwargs)

    def save_model(self, request: HttpRequest, obj: Model, form: Any, change: bool) -> None:
        super().save_model(request, obj, form, change)
        vars(obj)["made_secret"] = form.made_secret  # `response_add` is not given the form

    def response_add(self, request: HttpRequest, obj: Any, post_url_continue: str | None = None) -> HttpResponse:
        if obj.made_secret:
            return self._show_once(request, obj, obj.made_secret)
        return super().response_add(request, obj, post_url_continue)

    def rotate(self, request: HttpRequest, name: str) -> HttpResponse:
        subscription = self._to_change(request, name=name, kind=Subscription.Kind.WEBHOOK)
        secret = signatures.rotate(name, user_of(request).actor, overlap="leaked" not in request.POST)
        return self._show_once(request, subscription, secret)

    def replay(self, request: HttpRequest, name: str) -> HttpResponse:
        subscription, form = self._to_change(request, name=name), ReplayForm(request.POST)
        if form.is_valid():
            try:
                messages.success(request, _replay(request, subscription, **form.cleaned_data))
            except Conflict as refusal:
                messages.error(request, refusal.detail)
        for field, errors in form.errors.items():
            label = f"{form[field].label}: " if field in form.fields else ""
            messages.error(request, f"{label}{errors[0]}")
        return redirect(PAGE, quote(name))

    def stop(self, request: HttpRequest, name: str) -> HttpResponse:
        replay.stop(self._to_change(request, name=name), user_of(request).actor)
        messages.success(request, _("Replaying has stopped. What was queued already still goes."))
        return redirect(PAGE, quote(name))

    @admin.display(description=_("goes to"))
    def goes_to(self, subscription: Subscription) -> str:
        if not subscription.destination:
            return Logged._meta.db_table
        is_stream = subscription.kind == Subscription.Kind.STREAM
        return subscription.stream if is_stream else subscription.destination.url + subscription.path

    def _to_change(self, request: HttpRequest, **which: str) -> Subscription:
        self.require_right(request)
        return get_object_or_404(Subscription, **which)

    def _show_once(self, request: HttpRequest, subscription: Subscription, secret: str) -> HttpResponse:
        """Show the secret in this response. A redirect would have to store it in the session."""
        context = {"title": _("Signing secret"), "original": subscription, "secret": secret}
        return self.show(request, "events/secret.html", context)


def _replay(
    request: HttpRequest, subscription: Subscription, operation: UUID | None, since: datetime, until: datetime
) -> Label:
    actor = user_of(request).actor
    if operation:
        return _("Events queued again: %d.") % replay.replay_operation(subscription, operation, actor)
    replay.replay_period(subscription, since, until, actor)
    return _("The period's events are being queued again.")
