"""What this pack adds to the console."""

from django.utils.translation import gettext_lazy as _

from opsconsole.console.navigation import Link, Section
from opsconsole.console.pages import tally
from opsconsole.console.urls import Page
from opsconsole.legalops import contract_page, home_panel, outlooks, renewal_agent, reviewing, upcoming, voiding
from opsconsole.legalops.contract_sink import CONTRACTS
from opsconsole.legalops.copies import COLUMNS, NOTES, PROOFS, TASKS, UPLOADS
from opsconsole.legalops.create_task import CreateTask
from opsconsole.legalops.notices import views as notices
from opsconsole.legalops.notices.tools import SendNotice, TerminateContract
from opsconsole.legalops.outside.provider_form import ProviderForm
from opsconsole.legalops.outside.tools import RequestPayment, RequestSignature
from opsconsole.legalops.readers import readers
from opsconsole.legalops.routes import router
from opsconsole.legalops.settings_form import SettingsForm
from opsconsole.legalops.uploads import keeping, launching
from opsconsole.legalops.views import imports, reviews

__all__ = [
    "copies",
    "duties",
    "pages",
    "panels",
    "readers",
    "router",
    "sections",
    "sidebar",
    "sinks",
    "slow_duties",
    "tool_sections",
    "tools",
]

tools = [CreateTask(), SendNotice(), TerminateContract(), RequestPayment(), RequestSignature()]
tool_sections = [ProviderForm]
contract_page.cards.append(notices.card)
copies = [TASKS, NOTES, UPLOADS, PROOFS, COLUMNS]
sinks = [CONTRACTS]
sections = [SettingsForm]
panels = [home_panel.deadlines]
duties = [voiding.void_outdated, outlooks.refresh_outlooks, launching.launch_next]
slow_duties = [renewal_agent.propose_renewals, keeping.forget_old]
pages: list[Page] = [
    ("contracts/import/", imports.page, "uploads"),
    ("contracts/import/<uuid:id>/", imports.one, "upload"),
    ("contracts/import/<uuid:id>/discard/", imports.discard, "discard_upload"),
    ("contracts/import/<uuid:id>/report/", imports.report, "upload_report"),
    ("contracts/review/", reviews.first, "reviews"),
    ("contracts/review/<int:id>/", reviews.one, "review"),
    ("deadlines/", upcoming.page, "deadlines"),
    ("contracts/<int:id>/", contract_page.page, "contract"),
    ("contracts/<int:id>/decide/", contract_page.decide, "decide_term"),
    ("tasks/<int:id>/reassign/", contract_page.reassign, "reassign"),
    *notices.PAGES,
]
sidebar = [
    Section(
        _("Legal operations"),
        {"legalops.contract": "contract", "legalops.task": "task_alt", "legalops.settings": "tune"},
        links=(
            Link("deadlines", _("Deadlines"), "event_upcoming"),
            notices.LINK,
            Link(
                "reviews",
                _("Review contracts"),
                "rule",
                lambda user: not user.only_reads,
                lambda user: tally(reviewing.waiting_for(user)),
            ),
            Link("uploads", _("Import contracts"), "upload_file", keeping.may_import),
        ),
    )
]
