from django.contrib import admin
from django.urls import include, path

from opsconsole import wiring
from opsconsole.api import health, problems, rest

api = rest.build(pack.router for pack in wiring.packs() if hasattr(pack, "router"))

urlpatterns = [
    path("api/v1/", api.urls),
    path("api/<path:rest>", problems.no_such_path),
    path("healthz", health.alive),
    path("readyz", health.ready),
    path("", include("opsconsole.console.urls")),
    path("admin/", admin.site.urls),
]
