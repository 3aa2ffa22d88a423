"""From `provider:name` to a LangChain chat model."""

import importlib
import os
from collections.abc import Callable
from types import ModuleType
from urllib.parse import urlsplit

from langchain_core.language_models import BaseChatModel

from cragline.core.errors import UsageError
from cragline.models.chat.secrets import redact


def build(spec: str, base_url: str | None) -> BaseChatModel:
    provider, _, name = (part.strip() for part in spec.partition(":"))
    if not provider or not name or name.startswith("//"):
        raise UsageError(
            f"{redact(spec)[:80]!r} does not name a chat model; write provider:name, "
            "such as openai:gpt-4o-mini, anthropic:claude-haiku-4-5 or ollama:llama3.2."
        )
    if base_url is not None:
        _check(base_url)
    builder = _BUILDERS.get(provider.lower())
    return builder(name, base_url) if builder else _other(provider, name, base_url)


def _check(base_url: str) -> None:
    try:
        url = urlsplit(base_url)
        usable = url.scheme in ("http", "https") and url.hostname and url.port != 0 and base_url.isprintable()
    except ValueError:
        usable = False
    if not usable:
        raise UsageError("The base URL is not a web address; write it like http://localhost:8000/v1.")


def _openai(name: str, base_url: str | None) -> BaseChatModel:
    package = _extra("openai")
    base_url = base_url or os.environ.get("OPENAI_API_BASE") or os.environ.get("OPENAI_BASE_URL") or None
    key = _key("OPENAI_API_KEY", needed=base_url is None)
    model: BaseChatModel = package.ChatOpenAI(model=name, base_url=base_url, api_key=key)
    from cragline.models.chat.vendors.openai import REASONING_FAMILIES, least_effort

    if not REASONING_FAMILIES.search(name):
        return _steadied(model)
    # Reasoning is paid for out of the output cap, and at its usual length would leave nothing for the answer.
    levels = (model.profile or {}).get("reasoning_effort_levels", ["low"])
    return model.model_copy(update={"reasoning_effort": least_effort(levels)})


def _anthropic(name: str, base_url: str | None) -> BaseChatModel:
    package = _extra("anthropic")
    base_url = base_url or os.environ.get("ANTHROPIC_API_URL") or os.environ.get("ANTHROPIC_BASE_URL") or None
    key = _key("ANTHROPIC_API_KEY", needed=base_url is None)
    return _steadied(package.ChatAnthropic(model=name, base_url=base_url, api_key=key))


def _ollama(name: str, base_url: str | None) -> BaseChatModel:
    root = base_url and base_url.rstrip("/").removesuffix("/v1")  # /v1 is its OpenAI face, which has no num_ctx
    return _steadied(_extra("ollama").ChatOllama(model=name, base_url=root))


_BUILDERS: dict[str, Callable[[str, str | None], BaseChatModel]] = {
    "openai": _openai,
    "anthropic": _anthropic,
    "ollama": _ollama,
}


def _steadied(model: BaseChatModel) -> BaseChatModel:
    """At temperature 0, where the model takes one: an answer from evidence gains nothing from chance."""
    takes_one = (model.profile or {}).get("temperature", True)
    return model.model_copy(update={"temperature": 0}) if takes_one else model


def _extra(provider: str) -> ModuleType:
    try:
        return importlib.import_module(f"langchain_{provider}")
    except ImportError as error:
        raise UsageError(
            f"Models from {provider} need cragline's {provider} extra; run: pip install langchain-{provider}"
        ) from error


def _key(variable: str, *, needed: bool) -> str:
    key = os.environ.get(variable, "").strip()
    if not key and needed:
        raise UsageError(
            f"{variable} is not set; set it to your key, or give the base URL of a server that needs none."
        )
    if not (key.isascii() and key.isprintable()):
        raise UsageError(f"{variable} holds characters that no key has; copy the key again.")
    return key or "no-key-given"  # the SDKs insist on one


def _other(provider: str, name: str, base_url: str | None) -> BaseChatModel:
    try:
        init_chat_model = importlib.import_module("langchain.chat_models").init_chat_model
    except ImportError as error:
        raise UsageError(
            f"The provider {provider!r} is not one of openai, anthropic and ollama; "
            "for another, install langchain and that provider's LangChain package."
        ) from error
    address = {"base_url": base_url} if base_url else {}
    try:
        model: BaseChatModel = init_chat_model(name, model_provider=provider, max_retries=0, **address)
    except Exception as error:  # each provider's package has its own class for a missing key
        raise UsageError(f"Cannot set up {provider}:{name}: {_complaint(error)}") from error
    return model


def _complaint(error: Exception) -> str:
    details = getattr(error, "errors", None)  # pydantic's own text would quote the arguments, a key among them
    return redact(" ".join(str(details()[0]["msg"] if callable(details) else error).split()))
