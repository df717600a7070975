"""Tool calls and tool results, as OpenAI's and Anthropic's APIs spell them."""

import hmac
import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Protocol, Self

from .answers import WITHOUT_EFFECT, ConsoleError, Json, Operation, Uncertain

REPEAT = "This call had already been made, and nothing was done a second time."
UNCERTAIN = "This may or may not have been accepted. Make exactly the same call again to find out: that is safe."


class SdkObject(Protocol):
    def model_dump(self) -> Json: ...


@dataclass(frozen=True, slots=True)
class ToolCall:
    kind: str
    id: str
    tool: str
    arguments: Json | str

    @classmethod
    def read(cls, call: Mapping[str, Any] | SdkObject) -> Self:
        match call if isinstance(call, Mapping) else call.model_dump():
            case {"id": id, "function": {"name": tool, "arguments": arguments}}:
                return cls("chat", id, tool, arguments or {})
            case {"type": "function_call", "call_id": id, "name": tool, "arguments": arguments}:
                return cls("responses", id, tool, arguments or {})
            case {"type": "tool_use", "id": id, "name": tool, "input": arguments}:
                return cls("anthropic", id, tool, arguments)
        raise ValueError("Give one of OpenAI's `tool_calls` or `function_call` items, or Anthropic's `tool_use` block.")

    def key(self, secret: str, conversation: str, on_behalf_of: str | None) -> str:
        """An idempotency key made from the content, since a model that retries makes up a new call id.

        Keyed, because auditors read keys and could otherwise test guesses at a secret argument.
        """
        arguments = self.arguments
        with suppress(ValueError, RecursionError):  # the console will tell the model what is wrong
            arguments = json.loads(
                arguments if isinstance(arguments, str) else json.dumps(arguments), parse_float=_number
            )
        content = json.dumps([conversation, on_behalf_of, self.tool, arguments], sort_keys=True)
        return f"call_{hmac.digest(secret.encode(), content.encode(), 'sha256').hex()[:40]}"

    def result(self, outcome: Operation | ConsoleError) -> Json:
        said: Json
        if isinstance(outcome, Operation):
            said = {name: getattr(outcome, name) for name in ("id", "state", "arguments", "result", "url")}
            said["message"] = f"{REPEAT} {outcome.message}" if outcome.replayed else outcome.message
        else:
            said = {"error": outcome.code, "message": UNCERTAIN if isinstance(outcome, Uncertain) else str(outcome)}
        text = json.dumps(said, ensure_ascii=False)
        if self.kind == "chat":
            return {"role": "tool", "tool_call_id": self.id, "content": text}
        if self.kind == "responses":
            return {"type": "function_call_output", "call_id": self.id, "output": text}
        failed = not isinstance(outcome, Operation) or outcome.state in {*WITHOUT_EFFECT, "compensated", "abandoned"}
        return {"type": "tool_result", "tool_use_id": self.id, "content": text, "is_error": failed}


def _number(text: str) -> float:
    """Read a whole float as an int, since the console takes 10.0 for 10."""
    return int(number) if (number := float(text)).is_integer() else number
