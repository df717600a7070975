from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import get_language_from_request as browser_language, gettext as _, override

from opsconsole.people.admin_permissions import user_of
from opsconsole.people.preferences import PreferencesForm

from ..pages import require_safe_or_POST, show


@require_safe_or_POST
def page(request: HttpRequest) -> HttpResponse:
    user = user_of(request)
    form = PreferencesForm(request.POST if request.method == "POST" else None, instance=user)
    if form.is_valid():
        form.commit()
        with override(user.language or browser_language(request)):
            messages.success(request, _("Your preferences are saved."))
        return redirect("preferences")
    return show(request, "preferences", _("Preferences"), form=form)
