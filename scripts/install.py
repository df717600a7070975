"""Installs what is missing (uv, Python 3.13, the packages) and prints the path of the virtual environment.

This runs on any Python from 3.9, with the standard library alone. With --dev it installs the test tools too.
"""

import fcntl
import hashlib
import importlib.util
import os
import shutil
import subprocess
import sys
import tempfile
import urllib.request
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "opsconsole"
PYTHON = (CHECKOUT / ".python-version").read_text().strip()
UV_VERSION = "0.14.0"
CONDA_INSTALL = """
import asyncio, rattler, sys
async def install(channel, spec, prefix):
    records = await rattler.solve([channel], [spec], virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, prefix)
asyncio.run(install(*sys.argv[1:]))
"""


def main() -> None:
    dev = "--dev" in sys.argv
    venv = venv_path()
    stamp = venv / ("installed-dev" if dev else "installed")
    wanted = digest(
        bytes(CHECKOUT), *((CHECKOUT / name).read_bytes() for name in ("pyproject.toml", "requirements.txt"))
    )
    if not (stamp.exists() and stamp.read_text() == wanted and (venv / "bin/python").exists()):
        CACHE.mkdir(parents=True, exist_ok=True)
        with (CACHE / "install.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            install(venv, dev)
        stamp.write_text(wanted)
    print(venv)


def venv_path() -> Path:
    inside = CHECKOUT / ".venv"
    if os.access(inside if inside.exists() else CHECKOUT, os.W_OK):
        return inside
    return CACHE / f"venv-{digest(bytes(CHECKOUT))[:12]}"


def install(venv: Path, dev: bool) -> None:
    uv = find_uv()
    if not (venv / "bin/python").exists():
        run(uv, "venv", "--quiet", "--allow-existing", "--python", find_python(uv), venv)
    say("Installing the Python packages")
    options = ["--python", venv, "--compile-bytecode", "--constraints", "requirements.txt"]
    quiet = [] if sys.stderr.isatty() else ["--quiet"]
    run(uv, "pip", "install", *quiet, *options, "--editable", ".", *(["--group", "dev"] if dev else []))
    succeeds(venv / "bin/python", "-m", "compileall", "-q", "approvals", "audit", "opsconsole", "outbox")
    if dev and not (venv / "bin/uv").exists():
        (venv / "bin/uv").unlink(missing_ok=True)
        (venv / "bin/uv").symlink_to(uv)  # the tests build a wheel with it


def find_uv() -> Path:
    target = CACHE / f"uv-{UV_VERSION}"
    if not (target / "bin/uv").exists():
        say("Installing uv")
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            download_uv(Path(scratch))
            shutil.rmtree(target, ignore_errors=True)
            (Path(scratch) / "uv").rename(target)
    return target / "bin/uv"


def download_uv(scratch: Path) -> None:
    pip = ["-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--no-warn-script-location"]
    pip += ["--target", str(scratch / "uv"), f"uv=={UV_VERSION}"]
    quiet = {"PIP_ROOT_USER_ACTION": "ignore", "PIP_REQUIRE_VIRTUALENV": "0"}
    if importlib.util.find_spec("pip"):
        run(sys.executable, *pip, **quiet)
    elif importlib.util.find_spec("ensurepip") and succeeds(sys.executable, "-m", "venv", scratch / "pip"):
        run(scratch / "pip/bin/python", *pip, **quiet)
    elif uv := shutil.which("uv"):
        run(uv, "pip", "install", "--quiet", "--python", sys.executable, *pip[-3:])
    else:  # Debian's bare python3
        with urllib.request.urlopen(f"https://astral.sh/uv/{UV_VERSION}/install.sh", timeout=60) as installer:
            (scratch / "install.sh").write_bytes(installer.read())
        run("sh", scratch / "install.sh", "--quiet", UV_UNMANAGED_INSTALL=str(scratch / "uv/bin"))


def find_python(uv: Path) -> str:
    """One that is installed; else conda-forge's, where the servers come from too; else uv will download its own."""
    if succeeds(uv, "python", "find", "--system", "--no-project", PYTHON):
        return PYTHON
    prefix = CACHE / f"python-{PYTHON}"
    if not (prefix / "complete").exists():
        say(f"Installing Python {PYTHON}")
        shutil.rmtree(prefix, ignore_errors=True)
        channel = os.environ.get("OPSCONSOLE_CONDA_CHANNEL") or "conda-forge"
        with_rattler = [uv, "run", "--no-project", "--isolated", "--python", sys.executable, "--with", "py-rattler"]
        try:
            run(*with_rattler, "--quiet", "python", "-c", CONDA_INSTALL, channel, f"python {PYTHON}.*", prefix)
        except subprocess.CalledProcessError:
            say(f"Could not get it from {channel}; trying uv's own download")
            return PYTHON
        (prefix / "complete").touch()
    return str(prefix / "bin/python")


def run(*command: object, **variables: str) -> None:
    environment = {**os.environ, **variables}
    subprocess.run([str(part) for part in command], cwd=CHECKOUT, env=environment, stdout=sys.stderr, check=True)


def succeeds(*command: object) -> bool:
    return subprocess.run([str(part) for part in command], cwd=CHECKOUT, capture_output=True).returncode == 0


def digest(*parts: bytes) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()


def say(progress: str) -> None:
    print(progress, file=sys.stderr, flush=True)


if __name__ == "__main__":
    try:
        main()
    except subprocess.CalledProcessError:
        sys.exit("Could not install what opsconsole needs; the reason is above.")
    except OSError as error:
        sys.exit(f"Could not install what opsconsole needs: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
