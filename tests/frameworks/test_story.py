"""Agent frameworks run the story over MCP. Only `scripts/test --all` installs them, hence the imports in the tests."""

import asyncio
import json

import pytest

pytestmark = pytest.mark.slow

TIMEOUT = 10


class Script:
    """What the model does: it is told each call's result, and makes the next call under a new id."""

    def __init__(self, team, contract):
        self.team, self.contract, self.calls = team, contract, 0
        self._turns = self._story()

    async def next_call(self, result):
        """Its id, tool and arguments, or None at the end."""
        self.calls += 1
        call = await asyncio.to_thread(self._turns.send, result)
        return call and (f"call_{self.calls}", *call)

    def _story(self):
        contract = json.loads((yield "get_contract", {"contract": self.contract}))
        # Kind "other" has no business key, so only the key derived from the content can catch the repeat.
        task = {"contract": contract["number"], "title": "Review", "group": contract["group"], "kind": "other"}
        self.failure = yield "create_task", task | {"rationale": f"Notice is due by {contract['notice_deadline']}."}
        self.retried = json.loads((yield "create_task", task | {"rationale": "The first call timed out."}))
        self.team.approve(self.retried)
        self.team.outcome(self.retried)
        self.outcome = json.loads((yield "get_operation", {"id": self.retried["id"]}))
        yield None

    def check(self):
        assert "timed out" in self.failure.lower()
        assert (self.retried["state"], self.retried["replayed"]) == ("awaiting_approval", True)
        operations = self.team.get("/operations")["items"]
        assert len([each for each in operations if each["arguments"]["contract"] == self.contract]) == 1
        [task] = self.team.get(f"/tasks?contract={self.contract}")["items"]
        assert (self.outcome["state"], self.outcome["result"]) == ("completed", {"task": task["number"]})


def test_openai_agents_retries_after_a_timeout_and_there_is_one_task(team, lossy_network):
    from agents import Agent, Model, ModelResponse, RunConfig, Runner, Usage
    from agents.mcp import MCPServerStreamableHttp
    from openai.types.responses import ResponseFunctionToolCall, ResponseOutputMessage, ResponseOutputText

    script = Script(team, "B")

    class Scripted(Model):
        stream_response = None

        async def get_response(self, system_instructions, input, *arguments, **options):
            result = input[-1].get("output")
            if call := await script.next_call(result[0]["text"] if isinstance(result, list) else result):
                id, name, sent = call
                item = ResponseFunctionToolCall(type="function_call", call_id=id, name=name, arguments=json.dumps(sent))
            else:
                text = [ResponseOutputText(type="output_text", text="Done.", annotations=[])]
                item = ResponseOutputMessage(type="message", id="m", role="assistant", status="completed", content=text)
            return ModelResponse([item], Usage(), None)

    async def run():
        async with (
            lossy_network() as url,
            MCPServerStreamableHttp(
                {"url": url, "headers": team.headers},
                client_session_timeout_seconds=TIMEOUT,
                failure_error_function=lambda context, error: f"{error} {error.__cause__}",  # by default it hides why
            ) as console,
        ):
            agent = Agent("renewals", model=Scripted(), mcp_servers=[console])
            await Runner.run(agent, "Review contract B.", run_config=RunConfig(tracing_disabled=True))

    asyncio.run(run())
    script.check()


def test_pydantic_ai_retries_after_a_timeout_and_there_is_one_task(team, lossy_network):
    from pydantic_ai import Agent, ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.mcp import MCPToolset
    from pydantic_ai.models.function import FunctionModel

    script = Script(team, "C")

    async def scripted(messages, info):
        result = messages[-1].parts[-1].content if len(messages) > 1 else None
        if call := await script.next_call(json.dumps(result) if isinstance(result, dict) else result):
            id, name, sent = call
            return ModelResponse([ToolCallPart(name, sent, id)])
        return ModelResponse([TextPart("Done.")])

    async def run():
        async with lossy_network() as url:
            console = MCPToolset(url, headers=team.headers, read_timeout=TIMEOUT, init_timeout=60)
            await Agent(FunctionModel(scripted), toolsets=[console]).run("Review contract C.")

    asyncio.run(run())
    script.check()
