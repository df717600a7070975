"""The admin site, whose own pages commit together with their audit entries."""

from typing import Any

from django.db import transaction
from django.http import HttpRequest, HttpResponseRedirect
from unfold.sites import UnfoldAdminSite

from opsconsole.people import accounts
from opsconsole.people.admin_access import user_of
from opsconsole.people.configuring import take_turn
from opsconsole.store.change import Change


class Site(UnfoldAdminSite):
    def login(self, request: HttpRequest, extra_context: Any = None) -> Any:
        if request.method not in ("POST", "PUT"):
            return super().login(request, extra_context)
        with Change() as change:  # if it fails, the answer is a 500, after which Django saves no session
            response = super().login(request, extra_context)
            if isinstance(response, HttpResponseRedirect):
                accounts.signed_in(change, user_of(request))
            elif form := getattr(response, "context_data", {}).get("form"):
                accounts.sign_in_failed(change, form.cleaned_data.get("username", ""))
        return response

    def logout(self, request: HttpRequest, extra_context: Any = None) -> Any:
        if request.method != "POST":
            return super().logout(request, extra_context)
        with transaction.atomic():
            with Change() as change:  # first, since no rollback would bring the cookie back
                accounts.signed_out(change, user_of(request))
            return super().logout(request, extra_context)

    def password_change(self, request: HttpRequest, extra_context: Any = None) -> Any:
        if request.method not in ("POST", "PUT"):
            return super().password_change(request, extra_context)
        user = user_of(request)
        with Change() as change:
            take_turn()
            user.refresh_from_db()  # the form saves every column, and must not undo an admin's edit
            response: Any = super().password_change(request, extra_context)
            if isinstance(response, HttpResponseRedirect):
                accounts.password_changed(change, user, user.actor)
        return response
