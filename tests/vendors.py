"""A loopback server that answers as OpenAI (Chat Completions and Responses), Anthropic and Ollama document.

    with Provider(Refuse(429, headers={"retry-after": "1"}), Say("Thirty days [1].")) as provider:
        agent = Agent(knowledge, model=provider.model("anthropic"))

It gives its replies in order and repeats the last. A reply is text, `Say`, `Refuse`, or a function of the `Exchange`.
With a `dialect`, Chat Completions are those of DeepSeek, Gemini or OpenRouter. Like the real ones, it refuses a tool's
result that comes without the reasoning behind the call.
"""

import json
import re
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

APIS = ("completions", "responses", "anthropic", "ollama")
DIALECTS = ("deepseek", "gemini", "openrouter")
SIGNATURE = "c2lnbmVkIHRob3VnaHQ="
KEY = "made-up-key-4f9a27"
CAP_NAMES = ("max_tokens", "max_completion_tokens", "max_output_tokens", "num_predict")
PATIENCE = 20  # seconds before a wait is called a failure


@dataclass(frozen=True)
class Say:
    text: str = ""
    reasoning: str = ""
    #: A tool's name and the text of its arguments.
    tool: tuple[str, str] | None = None
    #: Tokens read from the provider's cache, and written to it.
    cached: int = 0
    stored: int | None = None
    reports_usage: bool = True
    filtered: bool = False
    refused: bool = False
    #: Fields of Chat Completions' last choice, in place of its usual `finish_reason`.
    ending: dict | None = None
    #: After `after` tokens: `drop` the connection, `end` the body with no finish, send an `error` event, or `stall`.
    fault: str | None = None
    after: int = 0
    #: The `error` event, in place of the vendor's usual one.
    error: dict | None = None
    #: False for a server that sends plain JSON whatever it is asked for.
    streams: bool = True
    #: Tokens to which it gives a low log-probability, when it is asked for those.
    unsure: tuple[str, ...] = ()


@dataclass(frozen=True)
class Refuse:
    status: int
    message: str = "The request was refused."
    kind: str = "invalid_request_error"
    headers: dict = field(default_factory=dict)
    #: The whole body, in place of the vendor's usual envelope.
    body: dict | list | str | None = None


@dataclass
class Exchange:
    """One request, and what the provider counted for it."""

    api: str
    body: dict
    headers: dict
    #: The client's port, which tells one connection from another.
    port: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    stalled: threading.Event = field(default_factory=threading.Event)
    hung_up: threading.Event = field(default_factory=threading.Event)

    @property
    def caps(self):
        sent = self.body | self.body.get("options", {})
        return {name: sent[name] for name in CAP_NAMES if sent.get(name) is not None}

    @property
    def schema(self):
        body = self.body
        holders = [body.get("response_format", {}).get("json_schema", {})]
        holders += [body.get(key, {}).get("format", {}) for key in ("text", "output_config")]
        return next((holder["schema"] for holder in holders if holder), body.get("format"))

    @property
    def prompt(self):
        """The request in a ChatML template."""
        turns = [{"role": "system", "content": self.body[key]} for key in ("system", "tools") if self.body.get(key)]
        turns += self.body.get("messages") or self.body["input"]
        said = [(turn.get("role", "tool"), turn.get("content") or turn) for turn in turns]
        said = [(role, text if isinstance(text, str) else json.dumps(text, ensure_ascii=False)) for role, text in said]
        return "".join(f"<|im_start|>{role}\n{text}<|im_end|>\n" for role, text in said) + "<|im_start|>assistant\n"


def split_words(text):
    return re.findall(r"\s*(?:[A-Za-z]{1,8}|\S)|\s+", text)


class Provider(ThreadingHTTPServer):
    """`tokenize` splits text into its tokens, and `obeys` lists the names of the output cap that the server heeds.

    `pages` is what it tells of its models, by path: `/v1/models`, `/props`, `/api/show`.
    """

    daemon_threads = False

    def __init__(self, *replies, tokenize=split_words, obeys=CAP_NAMES, keeps_alive=False, dialect=None, pages=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.replies, self.tokenize, self.obeys = list(replies), tokenize, obeys
        self.exchanges, self.keeps_alive = [], keeps_alive
        self.dialect, self.pages = dialect, pages or {}
        #: The reasoning behind each tool call that it has made.
        self.thoughts = set()
        self.url = f"http://127.0.0.1:{self.server_port}"
        self._lock = threading.Lock()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    @property
    def tokens(self):
        """All that the provider would bill."""
        return sum(exchange.input_tokens + exchange.output_tokens for exchange in self.exchanges)

    def model(self, api, **fields):
        """The vendor's real LangChain client with its default settings, aimed at this server."""
        if api == "ollama":
            from langchain_ollama import ChatOllama

            return ChatOllama(**{"model": "llama3.2", "base_url": self.url} | fields)
        if api == "anthropic":
            from langchain_anthropic import ChatAnthropic

            return ChatAnthropic(**{"model": "claude-haiku-4-5", "base_url": self.url, "api_key": KEY} | fields)
        from langchain_openai import ChatOpenAI

        usual = {"model": "gpt-4o-mini", "base_url": f"{self.url}/v1", "api_key": KEY}
        return ChatOpenAI(**usual | {"use_responses_api": api == "responses"} | fields)

    def reply_to(self, exchange):
        with self._lock:
            self.exchanges.append(exchange)
            reply = self.replies.pop(0) if len(self.replies) > 1 else self.replies[0]
        reply = reply(exchange) if callable(reply) else reply
        return Say(reply) if isinstance(reply, str) else reply


class _Turn:
    """What the model writes for one request, token by token, up to the cap."""

    def __init__(self, say, exchange, provider):
        parts = {"reasoning": say.reasoning, "text": say.text, "arguments": say.tool[1] if say.tool else ""}
        wanted = [(part, token) for part, text in parts.items() for token in provider.tokenize(text)]
        cap = min((cap for name, cap in exchange.caps.items() if name in provider.obeys), default=None)
        self.say, self.request, self.tokens = say, exchange.body, wanted[:cap]
        self.read = exchange.input_tokens = len(provider.tokenize(exchange.prompt))
        self.written = exchange.output_tokens = max(1, len(self.tokens))
        self.dialect = provider.dialect
        self.capped = len(self.tokens) < len(wanted)
        self.sent = self.tokens[: say.after] if say.fault else self.tokens
        if say.tool:
            provider.thoughts.add(self.whole("reasoning"))

    @staticmethod
    def objection(_body, _provider):
        """What the vendor finds wrong with the tool calls that it is sent back."""

    def pieces(self, wanted):
        return [token for part, token in self.sent if part == wanted]

    def logprobs(self, token):
        if token and self.request.get("logprobs"):
            return [{"token": token, "logprob": -4.0 if token.strip() in self.say.unsure else -0.01}]
        return None

    def whole(self, part):
        return "".join(self.pieces(part))

    def cache_details(self):
        stored = {} if self.say.stored is None else {"cache_write_tokens": self.say.stored}
        return {"cached_tokens": self.say.cached, **stored}

    def finish(self, stop, length, tool, filtered):
        return length if self.capped else filtered if self.say.filtered else tool if self.say.tool else stop


def _calling(body):
    return [message for message in body["messages"] if message.get("tool_calls")]


def _event(data, *, named=True):
    return (f"event: {data['type']}\n" if named else "") + f"data: {json.dumps(data)}\n\n"


class _Completions(_Turn):
    content_type = "text/event-stream"
    failure = _event({"error": {"message": "The server had an error.", "type": "server_error"}}, named=False)

    @staticmethod
    def refusal(refuse):
        return {"error": {"message": refuse.message, "type": refuse.kind, "param": None, "code": refuse.kind}}

    @staticmethod
    def objection(body, provider):
        for message in _calling(body):
            signed = message["tool_calls"][0].get("extra_content", {}).get("google", {}).get("thought_signature")
            details = message.get("reasoning_details")
            if provider.dialect == "deepseek" and "reasoning_content" not in message:
                return "The `reasoning_content` in the thinking mode must be passed back to the API."
            if provider.dialect == "gemini" and signed not in (SIGNATURE, "skip_thought_signature_validator"):
                return "Function call is missing a thought_signature in functionCall parts."
            if provider.dialect == "openrouter" and details not in [_details(text) for text in provider.thoughts]:
                return "Gemini models require OpenRouter reasoning details to be preserved in each request."
        return None

    def opening(self):
        yield self._chunk({"role": "assistant", "content": ""})
        yield from (self._chunk(self._thought(piece)) for piece in self.pieces("reasoning"))
        if self.dialect == "openrouter":
            signed, encrypted = _details("")
            yield from (self._chunk({"reasoning_details": [block]}) for block in (signed, encrypted))
        yield from (self._chunk({"refusal" if self.say.refused else "content": piece}) for piece in self.pieces("text"))
        if self.say.tool:
            yield self._chunk({"tool_calls": [self._call("")]})
        for piece in self.pieces("arguments"):
            yield self._chunk({"tool_calls": [{"index": 0, "function": {"arguments": piece}}]})

    def closing(self):
        yield self._chunk({}, self._finish())
        if self.request.get("stream_options", {}).get("include_usage") and self.say.reports_usage:
            yield _event(self._envelope("chat.completion.chunk", []) | self._usage(), named=False)
        yield "data: [DONE]\n\n"

    def plain(self):
        calls = {"tool_calls": [self._call(self.whole("arguments"))]} if self.say.tool else {}
        message = {"role": "assistant", "refusal" if self.say.refused else "content": self.whole("text"), **calls}
        if thought := self.whole("reasoning"):
            message |= self._thought(thought)
        if self.dialect == "openrouter":
            message["reasoning_details"] = _details(thought)
        choice = {"index": 0, "message": message, "finish_reason": self._finish()} | (self.say.ending or {})
        return self._envelope("chat.completion", [choice]) | (self._usage() if self.say.reports_usage else {})

    def _finish(self):
        return self.finish("stop", "length", "tool_calls", "content_filter")

    def _thought(self, text):
        if self.dialect == "openrouter":
            return {"reasoning": text, "reasoning_details": [_details(text)[0] | {"signature": None}]}
        return {} if self.dialect == "gemini" else {"reasoning_content": text}

    def _call(self, arguments):
        function = {"name": self.say.tool[0], "arguments": arguments}
        signed = {"extra_content": {"google": {"thought_signature": SIGNATURE}}} if self.dialect == "gemini" else {}
        return {"index": 0, "id": "call_7", "type": "function", "function": function, **signed}

    def _chunk(self, delta, finish=None):
        choice = {"index": 0, "delta": delta, "finish_reason": finish} | ((finish and self.say.ending) or {})
        if logprobs := self.logprobs(delta.get("content")):
            choice["logprobs"] = {"content": logprobs}
        return _event(self._envelope("chat.completion.chunk", [choice]), named=False)

    def _envelope(self, kind, choices):
        return {"id": "chatcmpl-1", "object": kind, "created": 1, "model": self.request["model"], "choices": choices}

    def _usage(self):
        usage = {"prompt_tokens": self.read, "completion_tokens": self.written}
        usage["total_tokens"] = self.read + self.written
        usage["prompt_tokens_details"] = self.cache_details()
        usage["completion_tokens_details"] = {"reasoning_tokens": len(self.pieces("reasoning"))}
        return {"usage": usage}


def _details(thought):
    """OpenRouter's blocks of reasoning."""
    return [
        {"type": "reasoning.text", "text": thought, "signature": SIGNATURE, "format": "google-gemini-v1", "index": 0},
        {"type": "reasoning.encrypted", "data": SIGNATURE, "id": "call_7", "format": "google-gemini-v1", "index": 0},
    ]


class _Responses(_Turn):
    content_type = "text/event-stream"
    failure = _event({"type": "error", "code": "server_error", "message": "The server had an error.", "param": None})
    refusal = staticmethod(_Completions.refusal)

    @staticmethod
    def objection(body, _provider):
        ids = [item.get("id") for item in body["input"]]
        if "fc_1" in ids and "rs_1" not in ids:
            return "Item 'fc_1' of type 'function_call' was provided without its required 'reasoning' item: 'rs_1'."
        return None

    def opening(self):
        yield _event({"type": "response.created", "response": self._response("in_progress", [])})
        deltas = {"reasoning": "reasoning_summary_text", "text": "output_text", "arguments": "function_call_arguments"}
        for index, part in enumerate(self._parts()):
            item = self._item(part, "")
            yield _event({"type": "response.output_item.added", "output_index": index, "item": item})
            place = {"item_id": item["id"], "output_index": index, "content_index": 0, "summary_index": 0}
            for piece in self.pieces(part):
                yield _event({"type": f"response.{deltas[part]}.delta", "delta": piece, **place})
            if not self.say.fault:
                item = self._item(part, self.whole(part))
                yield _event({"type": "response.output_item.done", "output_index": index, "item": item})

    def closing(self):
        response = self.plain()
        yield _event({"type": f"response.{response['status']}", "response": response})

    def plain(self):
        reason = self.finish(None, "max_output_tokens", None, "content_filter")
        items = [self._item(part, self.whole(part)) for part in self._parts()]
        usage = {"input_tokens": self.read, "output_tokens": self.written, "total_tokens": self.read + self.written}
        usage["input_tokens_details"] = self.cache_details()
        usage["output_tokens_details"] = {"reasoning_tokens": len(self.pieces("reasoning"))}
        ending = {
            "incomplete_details": reason and {"reason": reason},
            "usage": usage if self.say.reports_usage else None,
        }
        return self._response("incomplete" if reason else "completed", items) | ending

    def _parts(self):
        return list(dict.fromkeys(part for part, _ in self.sent))

    def _item(self, part, text):
        if part == "reasoning":
            return {"id": "rs_1", "type": "reasoning", "summary": [{"type": "summary_text", "text": text}] * bool(text)}
        if part == "arguments":
            call = {"call_id": "call_7", "name": self.say.tool[0], "arguments": text}
            return {"id": "fc_1", "type": "function_call", **call}
        content = [{"type": "output_text", "text": text, "annotations": []}] * bool(text)
        content = [{"type": "refusal", "refusal": text}] if self.say.refused else content
        return {"id": "msg_1", "type": "message", "role": "assistant", "status": "completed", "content": content}

    def _response(self, status, output):
        echoed = {"model": self.request["model"], "text": self.request.get("text", {"format": {"type": "text"}})}
        usual = {"id": "resp_1", "object": "response", "created_at": 1, "error": None, "tools": []}
        return usual | echoed | {"status": status, "output": output, "tool_choice": "auto", "parallel_tool_calls": True}


class _Anthropic(_Turn):
    content_type = "text/event-stream"
    failure = _event({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}})

    @staticmethod
    def refusal(refuse):
        return {"type": "error", "error": {"type": refuse.kind, "message": refuse.message}}

    @staticmethod
    def objection(body, provider):
        said = [message["content"] for message in body["messages"] if message["role"] == "assistant"]
        calling = [blocks for blocks in said if isinstance(blocks, list) and blocks[-1]["type"] == "tool_use"]
        for first, *_ in calling:
            if first["type"] != "thinking" and body.get("thinking", {}).get("type") == "enabled":
                return "messages.1.content.0.type: Expected `thinking` or `redacted_thinking`, but found `tool_use`."
            if first["type"] == "thinking" and (
                first["signature"] != SIGNATURE or first["thinking"] not in provider.thoughts
            ):
                return "messages.1.content.0: Invalid `signature` in `thinking` block"
        return None

    def opening(self):
        start = self.plain() | {"content": [], "stop_reason": None, "usage": self._usage() | {"output_tokens": 1}}
        yield _event({"type": "message_start", "message": start})
        yield _event({"type": "ping"})
        deltas = {"reasoning": ("thinking", "thinking"), "text": ("text", "text")}
        for index, part in enumerate(dict.fromkeys(part for part, _ in self.sent)):
            kind, key = deltas.get(part, ("input_json", "partial_json"))
            yield _event({"type": "content_block_start", "index": index, "content_block": self._block(part, "")})
            for piece in self.pieces(part):
                delta = {"type": f"{kind}_delta", key: piece}
                yield _event({"type": "content_block_delta", "index": index, "delta": delta})
            if part == "reasoning" and not self.say.fault:
                delta = {"type": "signature_delta", "signature": SIGNATURE}
                yield _event({"type": "content_block_delta", "index": index, "delta": delta})
            if not self.say.fault:
                yield _event({"type": "content_block_stop", "index": index})

    def closing(self):
        delta = {"stop_reason": self.plain()["stop_reason"], "stop_sequence": None}
        yield _event(
            {"type": "message_delta", "delta": delta, "usage": {"output_tokens": self._usage()["output_tokens"]}}
        )
        yield _event({"type": "message_stop"})

    def plain(self):
        content = [self._block(part, self.whole(part)) for part in dict.fromkeys(part for part, _ in self.sent)]
        stop = "refusal" if self.say.refused else self.finish("end_turn", "max_tokens", "tool_use", "refusal")
        message = {"id": "msg_1", "type": "message", "role": "assistant", "model": self.request["model"]}
        return message | {"content": content, "stop_reason": stop, "stop_sequence": None, "usage": self._usage()}

    def _block(self, part, text):
        if part == "arguments":
            return {"type": "tool_use", "id": "call_7", "name": self.say.tool[0], "input": _arguments(text) or {}}
        if part == "reasoning":
            return {"type": "thinking", "thinking": text, "signature": SIGNATURE if text else ""}
        return {"type": "text", "text": text}

    def _usage(self):
        stored = self.say.stored or 0
        usage = {"input_tokens": self.read - self.say.cached - stored, "output_tokens": self.written}
        usage |= {"cache_read_input_tokens": self.say.cached, "cache_creation_input_tokens": stored}
        if stored:
            usage["cache_creation"] = {"ephemeral_5m_input_tokens": stored, "ephemeral_1h_input_tokens": 0}
        return usage if self.say.reports_usage else dict.fromkeys(usage, 0)


class _Ollama(_Turn):
    content_type = "application/x-ndjson"
    failure = '{"error": "model runner has unexpectedly stopped"}\n'

    @staticmethod
    def refusal(refuse):
        return {"error": refuse.message}

    def opening(self):
        lines = [{"content": "", "thinking": piece} for piece in self.pieces("reasoning")]
        lines += [{"content": piece} for piece in self.pieces("text")]
        lines += [{"content": "", **self._calls()}] if self._calls() else []
        yield from (json.dumps(self._line(message) | {"done": False}) + "\n" for message in lines)

    def closing(self):
        yield json.dumps(self.plain() | self._line({"content": ""})) + "\n"

    def plain(self):
        usage = {"prompt_eval_count": self.read, "eval_count": self.written} if self.say.reports_usage else {}
        ending = {"done": True, "done_reason": "length" if self.capped else "stop", **usage}
        return (
            self._line({"content": self.whole("text"), "thinking": self.whole("reasoning"), **self._calls()}) | ending
        )

    def _calls(self):
        arguments = _arguments(self.whole("arguments"))
        if arguments is None:
            return {}
        return {"tool_calls": [{"function": {"name": self.say.tool[0], "arguments": arguments}}]}

    def _line(self, message):
        message = {"role": "assistant", **message}
        line = {"model": self.request["model"], "created_at": "2025-01-01T00:00:00Z", "message": message}
        return line | {"logprobs": self.logprobs(message["content"])}


def _arguments(text):
    with suppress(ValueError):
        return json.loads(text)


_ROUTES = {
    "/v1/chat/completions": ("completions", _Completions),
    "/v1/responses": ("responses", _Responses),
    "/v1/messages": ("anthropic", _Anthropic),
    "/api/chat": ("ollama", _Ollama),
}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    timeout = PATIENCE

    def log_message(self, *_):
        pass

    def do_GET(self):
        page = self.server.pages.get(self.path.partition("?")[0])
        self._send(*((404, "404 page not found") if page is None else (200, page)), {"connection": "close"})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if (path := self.path.partition("?")[0]) not in _ROUTES:
            return self.do_GET()
        api, turn = _ROUTES[path]
        exchange = Exchange(api, body, {name.lower(): value for name, value in self.headers.items()})
        exchange.port = self.client_address[1]
        objection = turn.objection(body, self.server)
        reply = Refuse(400, objection) if objection else self.server.reply_to(exchange)
        try:
            if isinstance(reply, Refuse):
                self._send(reply.status, reply.body or turn.refusal(reply), reply.headers)
            elif body.get("stream") and reply.streams:
                self._stream(turn(reply, exchange, self.server), exchange)
            else:
                self._send(200, turn(reply, exchange, self.server).plain())
        except ConnectionError:
            exchange.hung_up.set()
        return None

    def _begin(self, status, headers):
        self.send_response(status)
        for name, value in (headers | ({} if self.server.keeps_alive else {"connection": "close"})).items():
            self.send_header(name, value)
        self.end_headers()

    def _send(self, status, body, headers=None):
        kind, text = ("text/html", body) if isinstance(body, str) else ("application/json", json.dumps(body))
        self._begin(status, {"content-type": kind, "content-length": len(text.encode()), **(headers or {})})
        self.wfile.write(text.encode())

    def _stream(self, turn, exchange):
        self._begin(200, {"content-type": turn.content_type, "transfer-encoding": "chunked"})
        self._write(turn.opening())
        if turn.say.fault == "stall":
            exchange.stalled.set()
            if not self.rfile.read(1):
                exchange.hung_up.set()
        elif turn.say.fault != "drop":
            failure = _event(turn.say.error, named=False) if turn.say.error else turn.failure
            self._write({None: turn.closing(), "error": [failure], "end": []}[turn.say.fault])
            self.wfile.write(b"0\r\n\r\n")

    def _write(self, events):
        for event in events:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(event.encode()), event.encode()))
