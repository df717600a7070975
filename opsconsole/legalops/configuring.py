"""Changing the pack's settings."""

from typing import Any

from audit.entries import Actor, record
from opsconsole.legalops.models import Settings
from opsconsole.store.change import Change

CHOSEN = ("task_lead_days", "failed_notification")


def save_settings(actor: Actor, **chosen: Any) -> bool:
    """Whether anything changed. A value that is not allowed raises Django's `ValidationError`."""
    with Change() as change:
        Settings.objects.bulk_create([Settings()], ignore_conflicts=True)  # also queues behind other writers
        settings = Settings.objects.get()
        changed = {name: [old, new] for name, new in chosen.items() if (old := getattr(settings, name)) != new}
        if changed:
            vars(settings).update(chosen)
            settings.full_clean()
            settings.save()
            record(change, actor, "legalops.configured", details=changed)
    return bool(changed)
