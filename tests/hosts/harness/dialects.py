"""The providers' wire formats: each reads a request into a `Request` and writes a reply as stream frames."""

import json
import re
import uuid
from typing import NamedTuple

from tests.hosts.harness.script import REFUSAL, Message, Request

INPUT_TOKENS, OUTPUT_TOKENS = 100, 10
# What hosts add to the conversation in the user's name.
HOST_CONTEXT = re.compile(r"\s*<(system[-_]reminder|environment_context|session_context|turn_aborted)>")
# Claude Code passes a stop hook's text as context, where the other hosts make a user message of it.
STOP_HOOK_CONTEXT = re.compile(r"(<system-reminder>\s*)?\w*Stop hook additional context:")
WOKEN_BY_HOOK = re.compile(r"<system-reminder>\s*\[SYSTEM NOTIFICATION.*\[agentwatchd ", re.DOTALL)


class ToolUse(NamedTuple):
    id: str
    name: str
    arguments: dict


def _words(text):
    return re.findall(r"\s*\S+\s*", text)


def _texts(content):
    if isinstance(content, str):
        return [content]
    return [part["text"] for part in content or () if "text" in part]


def _text(content):
    return "\n".join(_texts(content))


def _messages(role, content):
    """Hosts merge prompts and their own context into one message, a part for each."""
    if role not in ("user", "system", "developer"):
        return [Message(role, _text(content))]
    return [Message("user" if _is_prompt(role, text) else "system", text) for text in _texts(content)]


def _is_prompt(role, text):
    is_from_a_hook = STOP_HOOK_CONTEXT.match(text) or WOKEN_BY_HOOK.match(text)
    return bool(is_from_a_hook) or (role == "user" and not HOST_CONTEXT.match(text))


class Dialect:
    def streams(self, path, body):
        return body.get("stream")

    def error(self, error):
        kind = error.code or {401: "authentication_error", 429: "rate_limit_error"}.get(error.status)
        return {
            "type": "error",
            "error": {"type": kind or "api_error", "code": kind, "message": error.message},
        }


class ChatCompletions(Dialect):
    def parse(self, body, headers):
        messages = [m for entry in body["messages"] for m in _messages(entry["role"], entry.get("content"))]
        tools = [tool[tool["type"]]["name"] for tool in body.get("tools") or ()]
        return Request(messages, tools, headers.get("x-session-id"), headers, body)

    def _calls(self, uses):
        return [
            {
                "index": i,
                "id": id,
                "type": "function",
                "function": {"name": name, "arguments": json.dumps(args)},
            }
            for i, (id, name, args) in enumerate(uses)
        ]

    def _envelope(self, request, kind):
        return {"id": uuid.uuid4().hex, "object": kind, "created": 1, "model": request.body["model"]}

    def _ending(self, uses, **choice):
        usage = {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS}
        return {
            "choices": [{"index": 0, "finish_reason": "tool_calls" if uses else "stop", **choice}],
            "usage": usage | {"total_tokens": sum(usage.values())},
        }

    def whole(self, request, text, uses):
        message = {"role": "assistant", "content": text, "tool_calls": self._calls(uses)}
        return self._envelope(request, "chat.completion") | self._ending(uses, message=message)

    def stream(self, request, text, uses):
        envelope = self._envelope(request, "chat.completion.chunk")
        words = [{"content": word} for word in _words(text)]
        for delta in ({"role": "assistant"}, *words, *({"tool_calls": [call]} for call in self._calls(uses))):
            yield envelope | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
        yield envelope | self._ending(uses, delta={})
        yield "[DONE]"


class AnthropicMessages(Dialect):
    def parse(self, body, headers):
        messages = _messages("system", body.get("system"))
        for entry in body["messages"]:
            blocks = entry["content"] if isinstance(entry["content"], list) else ()
            messages += [
                Message("tool", _text(b.get("content"))) for b in blocks if b["type"] == "tool_result"
            ]
            messages += _messages(entry["role"], entry["content"])
        tools = [tool["name"] for tool in body.get("tools", ())]
        return Request(messages, tools, headers.get("x-claude-code-session-id"), headers, body)

    def whole(self, request, text, uses):
        calls = [{"type": "tool_use", "id": id, "name": name, "input": args} for id, name, args in uses]
        return {
            "id": f"msg_{uuid.uuid4().hex}",
            "type": "message",
            "role": "assistant",
            "model": request.body["model"],
            "content": [{"type": "text", "text": text}, *calls] if text else calls,
            "stop_reason": "tool_use" if uses else "refusal" if text == REFUSAL else "end_turn",
            "stop_sequence": None,
            "usage": {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS},
        }

    def stream(self, request, text, uses):
        message = self.whole(request, text, uses)
        yield {"type": "message_start", "message": message | {"content": [], "stop_reason": None}}
        for index, block in enumerate(message["content"]):
            if block["type"] == "text":
                blank, deltas = {"text": ""}, [{"type": "text_delta", "text": word} for word in _words(text)]
            else:
                blank = {"input": {}}
                deltas = [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
            yield {"type": "content_block_start", "index": index, "content_block": block | blank}
            for delta in deltas:
                yield {"type": "content_block_delta", "index": index, "delta": delta}
            yield {"type": "content_block_stop", "index": index}
        ending = {"stop_reason": message["stop_reason"], "stop_sequence": None}
        yield {"type": "message_delta", "delta": ending, "usage": message["usage"]}
        yield {"type": "message_stop"}


class Responses(Dialect):
    """Codex groups an MCP server's tools in a namespace. Scripts see them as `mcp__server__tool`."""

    def _tools(self, body):
        """Maps each name that scripts see to the fields that a call of it carries."""
        tools = {}
        for tool in body.get("tools", ()):
            if tool["type"] == "namespace":
                for inner in tool["tools"]:
                    name = f"{tool['name'].removesuffix('__')}__{inner['name']}"
                    tools[name] = {"namespace": tool["name"], "name": inner["name"]}
            elif "name" in tool:
                tools[tool["name"]] = {"name": tool["name"]}
        return tools

    def parse(self, body, headers):
        messages = _messages("system", body.get("instructions"))
        for item in body["input"]:
            kind = item.get("type", "message")
            if kind.endswith("_output"):
                messages.append(Message("tool", _text(item.get("output"))))
            elif kind == "message":
                messages += _messages(item["role"], item["content"])
            elif kind.endswith("_call") and messages[-1].role != "assistant":  # one step, many items
                messages.append(Message("assistant"))
        return Request(messages, list(self._tools(body)), headers.get("thread-id"), headers, body)

    def stream(self, request, text, uses):
        response = {"id": f"resp_{uuid.uuid4().hex}"}
        yield {"type": "response.created", "response": response}
        if text:
            item = {"type": "message", "id": f"msg_{uuid.uuid4().hex}", "role": "assistant", "content": []}
            yield {"type": "response.output_item.added", "item": item}
            for word in _words(text):
                yield {"type": "response.output_text.delta", "item_id": item["id"], "delta": word}
            content = [{"type": "output_text", "text": text}]
            yield {"type": "response.output_item.done", "item": item | {"content": content}}
        tools = self._tools(request.body)
        for id, name, arguments in uses:
            item = {"type": "function_call", "call_id": id, "name": name, "arguments": json.dumps(arguments)}
            yield {"type": "response.output_item.done", "item": item | tools.get(name, {})}
        usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
        usage["total_tokens"] = sum(usage.values())
        yield {"type": "response.completed", "response": response | {"usage": usage}}


class Gemini(Dialect):
    def streams(self, path, body):
        return ":streamGenerateContent" in path

    def error(self, error):
        return {"error": {"code": error.status, "message": error.message, "status": error.code or "UNKNOWN"}}

    def parse(self, body, headers):
        messages = _messages("system", body.get("systemInstruction", {}).get("parts"))
        for entry in body["contents"]:
            for part in entry["parts"]:
                if "functionResponse" in part:
                    response = part["functionResponse"]["response"]
                    messages.append(Message("tool", response.get("output") or json.dumps(response)))
            messages += _messages("assistant" if entry["role"] == "model" else "user", entry["parts"])
        tools = [f["name"] for tool in body.get("tools", ()) for f in tool.get("functionDeclarations", ())]
        return Request(messages, tools, None, headers, body)

    def _candidate(self, parts, **fields):
        return {"candidates": [{"index": 0, "content": {"role": "model", "parts": parts}, **fields}]}

    def whole(self, request, text, uses):
        calls = [{"functionCall": {"id": id, "name": name, "args": args}} for id, name, args in uses]
        usage = {"promptTokenCount": INPUT_TOKENS, "candidatesTokenCount": OUTPUT_TOKENS}
        usage["totalTokenCount"] = sum(usage.values())
        parts = [{"text": text}, *calls] if text else calls
        return self._candidate(parts, finishReason="STOP") | {"usageMetadata": usage}

    def stream(self, request, text, uses):
        *words, last = _words(text) or [""]
        for word in words:
            yield self._candidate([{"text": word}])
        yield self.whole(request, last, uses)


DIALECTS = {
    "/chat/completions": ChatCompletions(),
    "/messages": AnthropicMessages(),
    "/responses": Responses(),
    ":generateContent": Gemini(),
    ":streamGenerateContent": Gemini(),
}


def dialect_for(path):
    return next((DIALECTS[ending] for ending in DIALECTS if path.partition("?")[0].endswith(ending)), None)
