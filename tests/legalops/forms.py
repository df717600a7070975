"""The register's upload and review forms, as a browser sends them."""

from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client

from opsconsole.legalops.models import Contract

HEADER = "number,title,group,end_date,notice_period"
LEASE = "17/2026"


def client_of(user):
    client = Client()
    client.force_login(user)
    return client


def upload(user, *rows, header=HEADER, encoding="utf-8"):
    file = SimpleUploadedFile("register.csv", "\n".join([header, *rows]).encode(encoding))
    return client_of(user).post("/contracts/import/", {"file": file}).url


def save(user, number=LEASE, **changes):
    url = f"/contracts/review/{Contract.objects.get(number=number).pk}/"
    shown = client_of(user).get(url).context["form"].initial
    return client_of(user).post(url, shown | {"do": "save"} | changes)
