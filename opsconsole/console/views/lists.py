"""The approvals queue, and all the operations that a user can see."""

from contextlib import suppress
from uuid import UUID

from django import forms
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_safe

from opsconsole.operations import reading
from opsconsole.operations.models import Agent, Operation
from opsconsole.operations.models.operation import RISKS
from opsconsole.operations.states import OPEN, State
from opsconsole.people.admin_access import user_of

from .. import queues
from ..pages import page_of, show


class Filters(forms.Form):
    q = forms.CharField(label=_("Search"), required=False, max_length=200, widget=forms.SearchInput)
    risk = forms.ChoiceField(label=_("Risk"), required=False, choices=[("", _("Any risk")), *RISKS])

    def narrow(self, operations: QuerySet[Operation]) -> QuerySet[Operation]:
        if not self.is_valid():
            return operations.none()
        chosen = {name: value for name, value in self.cleaned_data.items() if value}
        if words := chosen.pop("q", ""):
            operations = operations.filter(_matching(words))
        if chosen.get("state") in OPEN:
            chosen["ended_at"] = None  # says the same, in the terms of the index
        return operations.filter(**chosen)


class OperationFilters(Filters):
    state = forms.ChoiceField(label=_("State"), required=False, choices=[("", _("Any state")), *State.choices])


def _matching(words: str) -> Q:
    with suppress(ValueError):
        return Q(pk=UUID(words))
    agents = list(Agent.objects.filter(name=words).values_list("pk", flat=True))
    return (
        Q(title__icontains=words) | Q(subject__icontains=words) | Q(tool=words) | Q(group=words) | Q(agent__in=agents)
    )


@require_safe
def approvals(request: HttpRequest) -> HttpResponse:
    filters = Filters(request.GET)
    found = queues.listed(filters.narrow(queues.approvals(user_of(request))), "approval")
    return show(request, "approvals", str(_("Approvals")), filters=filters, page=page_of(request, found))


@require_safe
def operations(request: HttpRequest) -> HttpResponse:
    filters = OperationFilters(request.GET)
    found = queues.listed(filters.narrow(reading.visible_to(user_of(request)))).order_by("-id")
    return show(request, "operations", str(_("Operations")), filters=filters, page=page_of(request, found))
