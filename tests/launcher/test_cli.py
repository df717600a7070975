import pytest

from tests.stack import Stack


@pytest.fixture
def idle(tmp_path):
    """A home in which nothing has been started."""
    return Stack(tmp_path)


def test_help_lists_our_commands_and_djangos_and_creates_no_home(idle):
    listed = {line.split()[0] for line in idle.run("--help").splitlines() if line.startswith("    ")}
    assert listed >= {"up", "web", "worker", "beat", "migrate", "prepare"}
    assert not idle.home.exists()


@pytest.mark.parametrize("command", ["check", "makemigrations --dry-run", "migrate --help", "help up"])
def test_a_command_that_needs_no_database_creates_no_home(idle, command):
    assert idle.run(*command.split())
    assert not idle.home.exists()


def test_a_letter_that_the_terminal_lacks_is_escaped(idle):
    (idle.directory / "talking").mkdir()
    (idle.directory / "talking/pack.py").write_text("print('Şubat')")
    env = {"PYTHONIOENCODING": "ascii", "PYTHONPATH": str(idle.directory), "OPSCONSOLE_PACKS": "talking"}
    assert "\\u015eubat" in idle.run("check", env=env)


def test_a_mistyped_command_starts_no_server(idle):
    done = idle.call("aply")
    assert (done.returncode, done.stderr) == (1, "Unknown command 'aply'. See opsconsole --help.\n")
    assert not (idle.home / "postgres/data").exists()


def test_a_mistake_in_one_of_djangos_commands_gets_one_line_too(idle):
    done = idle.call("check", "--tags", "x")
    assert (done.returncode, done.stderr) == (2, "opsconsole check: error: unrecognized arguments: --tags\n")


@pytest.mark.parametrize(
    ("command", "env", "named"),
    [
        ("up --port 70000", {}, "'70000' is not a port"),
        ("up --prot 1", {}, "--prot"),
        ("up", {"EMAIL_URL": "http://user:hush@example.com"}, "EMAIL_URL is not valid"),
        ("up", {"EMAIL_URL": "smtp://user:25#hush@127.0.0.1:1"}, "percent-encoded"),
        ("up", {"DATABASE_URL": "postgres://user:hush/2@127.0.0.1:1/db"}, "percent-encoded"),
        ("up", {"DATABASE_URL": "sqlite:///db"}, "DATABASE_URL is not valid: start it with postgresql://"),
        ("up", {"REDIS_URL": "127.0.0.1:1"}, "REDIS_URL is not valid: start it with redis://"),
        ("check", {"OPSCONSOLE_SECRET": "hush"}, "OPSCONSOLE_SECRET is not valid"),
        ("migrate", {"OPSCONSOLE_HOME": "/dev/null/home"}, "/dev/null/home"),
    ],
)
def test_bad_input_gets_one_line_that_names_it(idle, command, env, named):
    done = idle.call(*command.split(), env=env)
    (line,) = done.stderr.splitlines()
    assert done.returncode == 1
    assert named in line
    assert "hush" not in line
