"""The manual's examples, and approving over HTTP as its reader would."""

import re

import requests

from tests.acceptance.story import PASSWORD
from tests.stack import CHECKOUT


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (CHECKOUT / "docs" / page).read_text(), re.DOTALL)


def approve(operation, username):
    def hidden(page):
        return dict(re.findall(r'type="hidden" name="(csrfmiddlewaretoken|digest|next)" value="([^"]*)"', page.text))

    with requests.Session() as session:
        page = session.get(operation["url"], timeout=60)
        page = session.post(page.url, hidden(page) | {"username": username, "password": PASSWORD}, timeout=60)
        session.post(page.url, hidden(page) | {"decision": "approve"}, timeout=60).raise_for_status()
