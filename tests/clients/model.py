"""A scripted model on loopback, in the four wire formats that the clients speak.

A prompt that contains `play:NAME` gets the steps of that play, one for each request that follows
it. A step is `("write", PATH, TEXT)`, `("shell", COMMAND)`, `("say", TEXT)`, `("fail",)` or
`("call", TOOL, ARGUMENTS)`.
"""

import json
import re
import threading
import uuid
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TOKENS_IN, TOKENS_OUT = 70, 7
# The play that Claude Code's notice of a finished background command starts, if there is one.
AFTER_A_BACKGROUND_COMMAND = "notified"
# In a shell step, this stands for the command that the prompt allows.
THE_TEST_IN_THE_PROMPT = "THE_TEST"
# How the result of a tool call shows in a request, in any of the formats.
RESULT = r'"type": "tool_result"|"type": "\w+_call_output"|"functionResponse"|"role": "tool"'


def tool_call(step, offered):
    """The name and arguments by which a client that offers these tools carries the step out."""
    kind, *details = step
    if kind == "call":
        return next((name for name in offered if name.endswith(details[0])), details[0]), details[1]
    if kind == "write":
        path, text = details
        if name := next((name for name in ("Write", "write_file") if name in offered), None):
            return name, {"file_path": path, "content": text}
        details = [f"printf %s '{text}' >'{path}'"]
    if "exec_command" in offered:
        return "exec_command", {"cmd": details[0], "yield_time_ms": 60_000}
    return ("Bash" if "Bash" in offered else "run_shell_command"), {"command": details[0]}


def anthropic(text, call):
    if call:
        block = {
            "type": "tool_use",
            "id": f"toolu_{uuid.uuid4().hex}",
            "name": call[0],
            "input": {},
        }
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call[1])}
    else:
        block = {"type": "text", "text": ""}
        delta = {"type": "text_delta", "text": text}
    usage = {"input_tokens": TOKENS_IN, "output_tokens": TOKENS_OUT}
    message = {
        "id": uuid.uuid4().hex,
        "role": "assistant",
        "model": "claude-sonnet-4-5",
        "content": [],
    }
    yield {"type": "message_start", "message": {"type": "message", "usage": usage, **message}}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    ending = {"stop_reason": "tool_use" if call else "end_turn"}
    yield {"type": "message_delta", "delta": ending, "usage": usage}
    yield {"type": "message_stop"}


def responses(text, call):
    key = uuid.uuid4().hex
    item = {
        "type": "message",
        "role": "assistant",
        "content": [{"type": "output_text", "text": text}],
    }
    if call:
        item = {
            "type": "function_call",
            "call_id": key,
            "name": call[0],
            "arguments": json.dumps(call[1]),
        }
    usage = {
        "input_tokens": TOKENS_IN,
        "output_tokens": TOKENS_OUT,
        "total_tokens": TOKENS_IN + TOKENS_OUT,
    }
    yield {"type": "response.created", "response": {"id": key}}
    yield {"type": "response.output_item.done", "item": item}
    yield {"type": "response.completed", "response": {"id": key, "usage": usage}}


def gemini(text, call):
    part = {"functionCall": {"name": call[0], "args": call[1]}} if call else {"text": text}
    yield {
        "candidates": [{"finishReason": "STOP", "content": {"role": "model", "parts": [part]}}],
        "usageMetadata": {
            "promptTokenCount": TOKENS_IN,
            "candidatesTokenCount": TOKENS_OUT,
            "totalTokenCount": TOKENS_IN + TOKENS_OUT,
        },
    }


def chat(text, call):
    delta = {"role": "assistant", "content": text}
    if call:
        function = {"name": call[0], "arguments": json.dumps(call[1])}
        delta = {
            "tool_calls": [
                {"index": 0, "id": uuid.uuid4().hex, "type": "function", "function": function}
            ]
        }
    choice = {
        "index": 0,
        "delta": delta,
        "message": delta,
        "finish_reason": "tool_calls" if call else "stop",
    }
    usage = {
        "prompt_tokens": TOKENS_IN,
        "completion_tokens": TOKENS_OUT,
        "total_tokens": TOKENS_IN + TOKENS_OUT,
    }
    yield {"id": "scripted", "model": "scripted", "choices": [choice], "usage": usage}


FORMATS = {"/messages": anthropic, "/responses": responses, "/models/": gemini, "/chat/": chat}


class Model(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def send(self, status, kind, text, headers=()):
        self.send_response(status)
        for header in headers:
            self.send_header(*header)
        self.send_header("content-type", kind)
        self.end_headers()
        self.wfile.write(text.encode())

    def do_GET(self):
        self.send(404, "application/json", "{}")

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.requests.append(request)
        if re.search("count_?tokens", self.path, re.IGNORECASE):
            self.send(200, "application/json", '{"input_tokens": 1, "totalTokens": 1}')
            return
        if self.server.limit_ends:
            self.refuse_for_the_limit(self.server.limit_ends)
            return
        offered = re.findall(r'"name": "([\w-]+)"', json.dumps(request.get("tools")))
        step = self.next_step(request) if offered else ("say", "{}")
        if step[0] == "fail":
            error = {"type": "invalid_request_error", "code": 400, "message": "out of order"}
            self.send(400, "application/json", json.dumps({"error": error}))
            return
        speak = next(each for sign, each in FORMATS.items() if sign in self.path)
        events = list(
            speak(step[1], None) if step[0] == "say" else speak("", tool_call(step, offered))
        )
        if not request.get("stream") and "stream" not in self.path:
            self.send(200, "application/json", json.dumps(events[-1]))
            return
        names = [f"event: {event['type']}\n" if "type" in event else "" for event in events]
        stream = "".join(
            f"{name}data: {json.dumps(event)}\n\n"
            for name, event in zip(names, events, strict=True)
        )
        self.send(200, "text/event-stream", stream)

    def refuse_for_the_limit(self, end):
        """What each service says to an account that has used up its allowance."""
        daily = {"quotaId": "GenerateRequestsPerDayPerProjectPerModel"}
        failure = {"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [daily]}
        errors = {
            "/messages": {"type": "rate_limit_error", "message": "Too many requests"},
            "/responses": {"type": "usage_limit_reached", "resets_at": end},
            "/models/": {"code": 429, "message": "Quota exceeded", "details": [failure]},
            "/chat/": {
                "code": "insufficient_quota",
                "message": "Quota exceeded. It will reset soon.",
            },
        }
        headers = {
            "anthropic-ratelimit-unified-status": "rejected",
            "anthropic-ratelimit-unified-reset": str(end),
            "anthropic-ratelimit-unified-representative-claim": "five_hour",
            "x-should-retry": "false",
        }
        error = next(each for sign, each in errors.items() if sign in self.path)
        self.send(429, "application/json", json.dumps({"error": error}), headers.items())

    def next_step(self, request):
        history = json.dumps(request.get("messages") or request.get("input") or request["contents"])
        history = history.replace(
            "<status>completed</status>", f"play:{AFTER_A_BACKGROUND_COMMAND} "
        )
        *earlier, since = re.split(r"play:(\w+)", history)
        steps = self.server.plays.get(earlier[-1], []) if earlier else []
        done = len(re.findall(RESULT, since))
        step = steps[done] if done < len(steps) else ("say", "Done.")
        if step[0] == "shell" and (test := re.search(r"as written:\\n\\n(.*?)\\n", history)):
            return "shell", step[1].replace(THE_TEST_IN_THE_PROMPT, test[1])
        return step


@contextmanager
def serving():
    """Yields the server. Its `plays` are the caller's to fill, and its `requests` to read."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Model) as server:
        server.plays, server.requests, server.limit_ends = {}, [], None
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        try:
            yield server
        finally:
            server.shutdown()
