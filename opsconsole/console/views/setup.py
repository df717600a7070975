"""The page behind the one-time link that creates the first admin."""

from django.conf import settings
from django.contrib import admin
from django.contrib.auth.forms import BaseUserCreationForm
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _

from opsconsole.people.auth import account_audit, first_admin, login
from opsconsole.people.models import Role, User
from opsconsole.store.change import Change
from opsconsole.store.rows import execute

from .sign_in import door, posted


class FirstAdminForm(BaseUserCreationForm):  # type: ignore[type-arg]
    class Meta:
        model = User
        fields = ("username", "email")


@door
def page(request: HttpRequest, token: str) -> HttpResponse:
    form = FirstAdminForm(posted(request))
    form.fields["email"].required = not settings.PASSWORD_SIGN_IN  # single sign-on finds the user by it
    if first_admin.accepts(token) and form.is_valid() and (onward := _create(request, form, token)):
        return redirect(onward)
    usable = first_admin.accepts(token)
    title = _("Create the first admin") if usable else _("This link no longer works")
    context = {**admin.site.each_context(request), "title": title, "form": usable and form}
    return render(request, "console/setup.html", context, status=200 if usable else 404)


def _create(request: HttpRequest, form: FirstAdminForm, token: str) -> str:
    """Create the admin. Returns where to go, or nothing if the link has been used."""
    user = form.save(commit=False)
    user.roles = [Role.ADMIN]
    with Change() as change:
        # There is no row to lock yet. Of two who race, the second finds the link spent.
        execute("SELECT pg_advisory_xact_lock(hashtext('first admin'))")
        if not first_admin.accepts(token):
            return ""
        account_audit.create(change, user, None)
        return login.admit(change, request, user, "password", "/") if settings.PASSWORD_SIGN_IN else "/"
