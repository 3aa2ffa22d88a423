"""Keeps keys out of messages, which go on to logs, traces and users."""

import re
from collections.abc import Iterable, Iterator
from urllib.parse import parse_qsl, unquote, urlsplit

from langchain_core.language_models import BaseChatModel
from pydantic import SecretStr

from cragline.core.secrets import Secrets

_CREDENTIAL = re.compile(
    r"(?<=://)[^/\s]+(?=@)"  # a URL's user and password
    r"|(?<=[?&])[\w-]+=[^\s&'\"]+"  # a URL's query
    r"|(?<=Bearer )[^\s'\"]{8,}|(?<=Basic )[\w+/=]{12,}"
    r"|\bsk-[\w*.-]{4,}[\w*]"
)


def redact(text: str, secrets: Iterable[str] = ()) -> str:
    """Return a provider's error message without these secrets, or anything else that may be one."""
    return _CREDENTIAL.sub("***", Secrets(secrets, placeholder="***", shortest=4).hide(text))


def secrets_of(model: BaseChatModel, url: str | None) -> Iterator[str]:
    yield from (value.get_secret_value().strip() for value in vars(model).values() if isinstance(value, SecretStr))
    headers = getattr(model, "default_headers", None) or {}
    yield from (str(value) for name, value in headers.items() if re.search("auth|key|token", name, re.IGNORECASE))
    parts = urlsplit(url or "")
    credential = parts.password or parts.username or ""
    yield from (credential, unquote(credential), *(value for _, value in parse_qsl(parts.query)))


def origin(url: str) -> str:
    """Enough of `url` to tell which server is meant."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
