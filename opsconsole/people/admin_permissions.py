from typing import Any, cast

from django.core.exceptions import PermissionDenied
from django.db.models import Model
from django.http import HttpRequest
from django.template.response import TemplateResponse
from unfold.admin import ModelAdmin

from opsconsole.type_aliases import Context, Label

from .models import User


def user_of(request: HttpRequest) -> User:
    return cast(User, request.user)


def require(allowed: bool) -> None:
    if not allowed:
        raise PermissionDenied


class ReadOnlyAdmin(ModelAdmin):
    """Admins and auditors read; nobody writes. Override `may_read`, and scope `get_queryset`, to let staff in."""

    purpose: Label = ""  # what the table is for, said while it is empty

    def may_read(self, user: User) -> bool:
        return user.reads_everything

    def may_write(self, user: User) -> bool:
        return False

    def has_module_permission(self, request: HttpRequest) -> bool:
        return self.has_view_permission(request)

    def has_view_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return request.user.is_authenticated and self.may_read(user_of(request))

    def has_change_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return request.user.is_authenticated and self.may_write(user_of(request))

    def has_add_permission(self, request: HttpRequest) -> bool:
        return self.has_change_permission(request)

    def has_delete_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return False

    def require_right(self, request: HttpRequest) -> None:
        """For a page of the table's own: a POST needs the right to change, and anything else the right to view."""
        require(self.has_change_permission(request) if request.method == "POST" else self.has_view_permission(request))

    def show(self, request: HttpRequest, template: str, context: Context, **options: Any) -> TemplateResponse:
        frame = self.admin_site.each_context(request) | {"opts": self.opts}
        return TemplateResponse(request, template, frame | context, **options)

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest) -> bool:
        """Allow only the list's filters. Filtering by any column would leak a password's hash or a masked reply."""
        offered = {getattr(each, "parameter_name", each) for each in self.list_filter}
        return lookup.partition("__")[0] in offered and super().lookup_allowed(lookup, value, request)

    def log_addition(self, request: HttpRequest, obj: Any, message: object) -> Any:
        """The audit log is the history. Django's own would keep names where no erasure reaches them."""

    log_change = log_addition
