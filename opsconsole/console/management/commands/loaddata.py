from django.core.management import CommandError
from django.core.management.commands import loaddata


class Command(loaddata.Command):
    help = "Refused, since it would change rows with no validation and no audit entry. Use apply."

    def handle(self, *args: object, **options: object) -> None:
        raise CommandError("loaddata would change rows with no validation and no audit entry. Use apply.")
