import asyncio
import os
from contextlib import asynccontextmanager, closing, suppress

import pytest

from tests.acceptance.story import Team
from tests.mailserver import MailServer
from tests.stack import Stack

os.environ |= {"OPENAI_AGENTS_DISABLE_TRACING": "1", "OTEL_SDK_DISABLED": "true", "FASTMCP_CHECK_FOR_UPDATES": "off"}


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    with MailServer() as mail, Stack(tmp_path_factory.mktemp("frameworks"), env={"EMAIL_URL": mail.url}) as stack:
        yield Team(stack)


@pytest.fixture
def lossy_network(team):
    """Gives the address of a relay to the console, which loses the answer to the first proposal."""
    lost = []

    async def relay(client_reader, client_writer):
        console_reader, console_writer = await asyncio.open_connection("127.0.0.1", team.stack.port)

        async def pass_on(reader, writer):
            with closing(writer), suppress(ConnectionError):
                while data := await reader.read(2**16):
                    if reader is client_reader and not lost and b'"create_task"' in data:
                        lost.append(console_reader)
                    if reader not in lost:
                        writer.write(data)

        await asyncio.gather(pass_on(client_reader, console_writer), pass_on(console_reader, client_writer))

    @asynccontextmanager
    async def address():
        with closing(await asyncio.start_server(relay, "127.0.0.1", 0)) as server:
            yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/mcp"

    return address
