"""Where the parts meet: the console's own topics and tools, and those of each pack."""

from importlib import import_module
from types import ModuleType
from typing import Any

from django.apps import AppConfig
from django.conf import settings
from django.contrib.admin.apps import AdminConfig


class Admin(AdminConfig):
    default_site = "opsconsole.console.site.Site"


class Wiring(AppConfig):
    name = "opsconsole"

    def ready(self) -> None:
        from opsconsole.api import readers
        from opsconsole.connectors import paging, sinks, syncing
        from opsconsole.connectors.connector_form import ConnectorForm
        from opsconsole.console import audit_panel, figures, navigation, panels
        from opsconsole.events import delivering, publishing, replaying
        from opsconsole.events.forms import SubscriptionForm
        from opsconsole.gateway import checking, declared
        from opsconsole.gateway.agent_form import AgentForm
        from opsconsole.gateway.destination_form import DestinationForm
        from opsconsole.gateway.policy_forms import CapForm, RuleForm
        from opsconsole.gateway.server_form import ServerSection
        from opsconsole.gateway.tool_form import ToolForm
        from opsconsole.inbox import handling, step_reports
        from opsconsole.inbox.source_form import SourceForm
        from opsconsole.maintenance import applying, copies, guarding, journal, pruning, retention
        from opsconsole.maintenance.replaying import recover_lost
        from opsconsole.monitoring import counting
        from opsconsole.operations import (
            history,
            journal_log,
            journal_records,
            looking_up,
            proofs,
            registry,
            sending,
            sweeping,
            twins,
            undoing,
        )
        from opsconsole.people import chat, gathering, mailing, resetting, revocations
        from opsconsole.people.channel_form import ChannelForm
        from opsconsole.people.delegating import DelegationForm
        from opsconsole.people.forms import GroupForm, UserForm
        from opsconsole.store import cache
        from outbox import settling, topics

        topics.register(sending.Sending(), looking_up.LookingUp(), proofs.Proving(), mailing.NotificationMail())
        topics.register(chat.ChatPost(), resetting.ResetMail())
        topics.register(handling.Handling())
        handling.register(*step_reports.HANDLERS, *from_packs("handlers"))
        registry.register(undoing.Undo(), *from_packs("tools"))
        readers.register(*from_packs("readers"))
        navigation.register(*from_packs("sidebar"))
        panels.register(audit_panel.verification)
        panels.register(*from_packs("panels"))
        sweeping.duties.append(figures.keep_fresh)
        sweeping.urgent_duties[:0] = [guarding.seal, guarding.alert_admins]  # first, so that no backlog delays sealing
        sweeping.slow_duties += [guarding.verify, guarding.send_checkpoint]
        topics.register(guarding.CheckpointPost())
        sweeping.slow_duties += [retention.purge, pruning.prune]
        sweeping.slow_duties += [journal.catch_up, journal_log.prune]
        sweeping.duties.append(journal_log.compare)  # for a worker that is still connected to a deposed primary
        cache.preconditions.append(journal_log.notice_failover)
        journal_log.recoverers.append(recover_lost)
        history.followers.append(journal_records.note_decision)
        revocations.listeners.append(journal.keep_after_commit)
        copies.register(*from_packs("copies"))
        topics.register(delivering.Delivery())
        history.followers += [publishing.publish, counting.count_ending]
        gathering.annotators.append(twins.notes)
        settling.followers.append(counting.count_call)
        sweeping.duties.append(replaying.advance)
        registry.add_source(declared.offered)
        topics.register(checking.Checking())
        sweeping.slow_duties.append(checking.check_due)
        topics.register(paging.Paging())
        sinks.register(*from_packs("sinks"))
        sweeping.slow_duties.append(syncing.start_due)
        sweeping.duties += from_packs("duties")
        sweeping.slow_duties += from_packs("slow_duties")
        applying.register(
            GroupForm,
            UserForm,
            DelegationForm,
            DestinationForm,
            ChannelForm,
            SourceForm,
            ConnectorForm,
            ServerSection,
            ToolForm,
            *from_packs("tool_sections"),  # what puts a tool on offer comes before the agents that name it
            AgentForm,
            RuleForm,
            CapForm,
            SubscriptionForm,
            retention.RetentionForm,
            *from_packs("sections"),
        )


def packs() -> list[ModuleType]:
    """An app's `pack` module may have `tools`, `readers`, `copies`, `sections`, `sidebar`, `panels`, `handlers`,
    `sinks`, `pages`, `duties`, `slow_duties` and a `router`.
    """
    return [import_module(f"{name}.pack") for name in settings.PACKS]


def from_packs(kind: str) -> list[Any]:
    return [each for pack in packs() for each in getattr(pack, kind, ())]
