from django.http import HttpRequest
from django.template.loader import render_to_string

from audit.models import Verdict


def verification(request: HttpRequest) -> str:
    if not getattr(request.user, "reads_everything", False):
        return ""
    return render_to_string("console/parts/verification.html", {"verdict": Verdict.objects.first()})
