"""Celery goes to the Redis that the console was given, and to no other."""

import os
import socket
import ssl
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import trustme

from opsconsole.launcher.ports import LOOPBACK, free_port

CONNECT = "from opsconsole.celery import app; app.connection_for_write().ensure_connection(max_retries=0)"


def connect(**env):
    return subprocess.run([sys.executable, "-c", CONNECT], env=os.environ | env, capture_output=True, text=True)


def test_another_applications_variables_are_ignored():
    done = connect(CELERY_BROKER_URL=f"redis://{LOOPBACK}:{free_port()}")
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("trusted", [False, True])
def test_the_password_goes_only_to_a_server_whose_certificate_is_trusted(tmp_path, trusted):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(LOOPBACK).configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")

    def hear():
        try:
            with listener, context.wrap_socket(listener.accept()[0], server_side=True) as client:
                return client.recv(65536)
        except (ssl.SSLError, ConnectionError):
            return b""

    listener = socket.create_server((LOOPBACK, 0))
    listener.settimeout(60)
    url = f"rediss://:seven-kettles@{LOOPBACK}:{listener.getsockname()[1]}"
    with ThreadPoolExecutor(1) as thread:
        heard = thread.submit(hear)
        connect(REDIS_URL=url, **{"SSL_CERT_FILE": str(tmp_path / "ca.pem")} if trusted else {})
    assert (b"seven-kettles" in heard.result()) == trusted
