import io
from math import inf

from django.core.management import call_command

from opsconsole.backup import archive
from tests.office import later


def test_the_age_of_the_last_backup_is_exported(scrape, monkeypatch, tmp_path):
    monkeypatch.setattr(archive, "write", lambda path, *rest: path.touch())
    assert scrape()("backup_age_seconds") == inf
    call_command("backup", tmp_path / "backup", stdout=io.StringIO())
    with later(days=2):
        assert 2 * 86400 <= scrape()("backup_age_seconds") < 2 * 86400 + 600
        call_command("backup", tmp_path / "backup", stdout=io.StringIO())
        assert scrape()("backup_age_seconds") < 600
