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
        from opsconsole.backup import journal
        from opsconsole.backup.journal_replay import recover_lost
        from opsconsole.configuration import config_file
        from opsconsole.configuration.forms.agents import AgentForm
        from opsconsole.configuration.forms.destinations import DestinationForm
        from opsconsole.configuration.forms.policy import CapForm, RuleForm
        from opsconsole.connectors import sinks, syncs, topic
        from opsconsole.connectors.connector_form import ConnectorForm
        from opsconsole.console import navigation
        from opsconsole.console.audit import panel
        from opsconsole.console.dashboard import counts, panels
        from opsconsole.events import delivery, publisher, replay
        from opsconsole.events.forms import SubscriptionForm
        from opsconsole.gateway.http_tools import declared_tools
        from opsconsole.gateway.http_tools.form import ToolForm
        from opsconsole.gateway.mcp import discovery
        from opsconsole.gateway.mcp.form import ServerSection
        from opsconsole.inbox import handling, step_reports
        from opsconsole.inbox.source_form import SourceForm
        from opsconsole.monitoring import audit_checks, counters
        from opsconsole.operations import tasks, tool_registry, transitions, undo_tool
        from opsconsole.operations.duplicates import twins
        from opsconsole.operations.journal import journal_log, journal_records
        from opsconsole.operations.steps import lookup_trust, lookups, sender
        from opsconsole.people.auth import password_reset
        from opsconsole.people.forms import GroupForm, UserForm
        from opsconsole.people.handover import DelegationForm
        from opsconsole.people.notifications import batches, chat, mail
        from opsconsole.people.notifications.forms import ChannelForm
        from opsconsole.retention import stored_text
        from opsconsole.retention.prune import prune
        from opsconsole.retention.purge import RetentionForm, purge
        from opsconsole.store import cache, journal_hooks
        from outbox import settlement, topics

        topics.register(sender.Sending(), lookups.LookingUp(), lookup_trust.Proving(), mail.NotificationMail())
        topics.register(chat.ChatPost(), password_reset.ResetMail())
        topics.register(handling.Handling())
        handling.register(*step_reports.HANDLERS, *from_packs("handlers"))
        tool_registry.register(undo_tool.Undo(), *from_packs("tools"))
        readers.register(*from_packs("readers"))
        navigation.register(*from_packs("sidebar"))
        panels.register(panel.verification)
        panels.register(*from_packs("panels"))
        tasks.duties.append(counts.keep_fresh)
        tasks.urgent_duties[:0] = [
            audit_checks.seal,
            audit_checks.alert_admins,
        ]  # first, so that no backlog delays sealing
        tasks.slow_duties += [audit_checks.verify, audit_checks.send_checkpoint]
        topics.register(audit_checks.CheckpointPost())
        tasks.slow_duties += [purge, prune]
        tasks.slow_duties += [journal.catch_up, journal_log.prune]
        tasks.duties.append(journal_log.compare)  # for a worker that is still connected to a deposed primary
        cache.preconditions.append(journal_log.notice_failover)
        journal_log.recoverers.append(recover_lost)
        transitions.followers.append(journal_records.note_decision)
        journal_hooks.listeners.append(journal.keep_after_commit)
        stored_text.register(*from_packs("copies"))
        topics.register(delivery.Delivery())
        transitions.followers += [publisher.publish, counters.count_ending]
        batches.annotators.append(twins.notes)
        settlement.followers.append(counters.count_call)
        tasks.duties.append(replay.advance)
        tool_registry.add_source(declared_tools.offered)
        topics.register(discovery.Checking())
        tasks.slow_duties.append(discovery.check_due)
        topics.register(topic.Paging())
        sinks.register(*from_packs("sinks"))
        tasks.slow_duties.append(syncs.start_due)
        tasks.duties += from_packs("duties")
        tasks.slow_duties += from_packs("slow_duties")
        config_file.register(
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
            RetentionForm,
            *from_packs("sections"),
        )


def packs() -> list[ModuleType]:
    """An app's `pack` module may have `tools`, `readers`, `copies`, `sections`, `sidebar`, `panels`, `handlers`,
    `sinks`, `pages`, `duties`, `slow_duties` and a `router`.
    """
    return [import_module(f"{name}.pack") for name in settings.PACKS]


def from_packs(kind: str) -> list[Any]:
    return [each for pack in packs() for each in getattr(pack, kind, ())]
