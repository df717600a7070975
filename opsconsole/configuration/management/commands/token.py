from argparse import ArgumentParser

from django.core.management import BaseCommand, CommandError

from audit.entries import COMMAND_LINE
from opsconsole.operations.agents import issue_token
from opsconsole.operations.models import Agent


class Command(BaseCommand):
    help = "Print a new token for an agent. Only its hash is kept, and earlier tokens stay valid."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("agent", metavar="AGENT")

    def handle(self, *args: object, agent: str, **options: object) -> None:
        found = Agent.objects.filter(name=agent).first()
        if found is None:
            raise CommandError(f"There is no agent {agent!r}. Declare it with apply, or in the admin.")
        if not (found.is_active and found.sponsor.is_active):
            raise CommandError(f"The agent {agent!r} or its sponsor is not active, so a token would not work.")
        self.stdout.write(issue_token(found, COMMAND_LINE))
