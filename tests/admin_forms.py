"""A row's admin page, and its form as a browser sends it."""

from django.urls import reverse


def url(row, view="change"):
    name = f"admin:{row._meta.app_label}_{row._meta.model_name}_{view}"
    return reverse(name, args=[] if view in ("add", "changelist") else [row.pk])


def submit(client, row, **changes):
    """Send the page's form back with these changes. Returns its errors."""
    form = client.get(url(row)).context["adminform"].form
    data = {field.name: field.value() for field in form} | changes
    response = client.post(url(row), {name: each for name, each in data.items() if each not in (None, False)})
    return {} if response.status_code == 302 else response.context["adminform"].form.errors
