from argparse import ArgumentParser

from django.core.management import BaseCommand, CommandError

from opsconsole.retention.models import PERIODS
from opsconsole.retention.purge import RetentionForm, current, preview


class Command(BaseCommand):
    help = "Show what would be purged now, under the periods that are set or under others. It changes nothing."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        for name in PERIODS:
            parser.add_argument(f"--{name.replace('_', '-')}", type=int, metavar="MONTHS")

    def handle(self, *args: object, **options: object) -> None:
        form = RetentionForm({}, instance=current())
        form.data = form.before | {name: options[name] for name in PERIODS if options[name] is not None}
        if not form.is_valid():
            raise CommandError(next(iter(form.errors.values()))[0])
        for title, count in preview(form.instance).counts:
            self.stdout.write(f"{title}: {count}")
