from django.contrib import admin
from django.http import Http404
from django.urls import include, path, re_path
from django.views.defaults import page_not_found

from opsconsole import packs
from opsconsole.api import oauth, problems, rest, runners
from opsconsole.console import urls as console
from opsconsole.console.views import assistants
from opsconsole.web import health

api = rest.build([runners.router, *(pack.router for pack in packs.modules() if hasattr(pack, "router"))])
consent = console.signed_in([("oauth/authorize", assistants.authorize, "authorize")])

urlpatterns = [
    *console.urlpatterns,
    path("api/v1/", api.urls),
    path("api/<path:rest>", problems.no_such_path),
    path("metrics", health.metrics),
    path("", include(([*oauth.urlpatterns, *consent], "oauth2_provider"))),
    *console.signed_in(packs.collect("pages")),
    *(path(route, view, name=name) for route, view, name in packs.collect("public_pages")),
    # The admin's "view on site" tells anybody who is signed in whether a row exists, whoever's it is.
    re_path("^admin/r/", page_not_found, {"exception": Http404()}),
    path("admin/", admin.site.urls),
]
