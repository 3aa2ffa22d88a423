"""One typed object for a whole deployment, from code, `cragline.toml` or the environment."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from pydantic import ConfigDict, Field, JsonValue, field_validator

from cragline.core.chat import Price
from cragline.core.errors import UsageError
from cragline.core.layers import from_environment, from_file, layered, validated
from cragline.core.record import Record
from cragline.graph.settings import Settings, alone
from cragline.policies.serving import Serving

if TYPE_CHECKING:
    from cragline.agent import Agent
    from cragline.knowledge import Knowledge
    from cragline.knowledge.retriever import Retriever
    from cragline.models.chat import ChatModel


class Hosted(Record):
    """A chat model that needs more than its name."""

    name: str
    base_url: str | None = Field(default=None, repr=False)
    price: Price | None = None
    window: int | None = Field(default=None, ge=1)

    def connected(self) -> "ChatModel":
        from cragline.models.chat import ChatModel

        return ChatModel(self.name, base_url=self.base_url, price=self.price, window=self.window)


class Config(Settings):
    """Every field of `Settings`, and where an agent's parts are. Only the former reach a trace."""

    model_config = ConfigDict(hide_input_in_errors=True)

    #: A folder, or a postgresql:// URL.
    store: str = Field(default=".cragline", repr=False)
    #: A Qdrant server's URL, in place of the embedded index.
    qdrant: str | None = Field(default=None, repr=False)
    #: Who writes, as in `openai:gpt-4o-mini`. The next three describe it.
    model: str | None = None
    base_url: str | None = Field(default=None, repr=False)
    price: Price | None = None
    window: int | None = Field(default=None, ge=1)
    #: Other chat models: for the verifying call, for hard questions, and for when one is down.
    judge: str | Hosted | None = None
    strong_model: str | Hosted | None = None
    fallback_model: str | Hosted | None = None
    #: Techniques for the agent, in order, each by its name and with its options.
    techniques: dict[str, dict[str, JsonValue]] = {}
    server: Serving = Serving()

    @field_validator("store")
    @classmethod
    def _is_as_it_was_meant(cls, store: str) -> str:
        if not store.strip() or any(character < " " for character in store):
            raise ValueError("it is blank or has a control character; in TOML, put a Windows path in single quotes")
        return store

    @classmethod
    def load(cls, path: str | Path | None = None, **given: Any) -> Self:
        """The file, then the environment over it, then `given` over both. A key that is not a setting is an error.

        Without `path`, the file is the one that CRAGLINE_CONFIG names, or `cragline.toml` here if there is one.
        """
        return validated(cls, *layered(cls, from_file(path), from_environment(cls), {"the call": given}))

    def agent(self, knowledge: "Knowledge | Retriever | None" = None, **parts: Any) -> "Agent":
        """Build the agent that these settings describe.

        `parts` are arguments of `Agent`, for what cannot be written down: tools, hooks, a model object.
        """
        from cragline.agent import Agent
        from cragline.graph.extensions import listed
        from cragline.knowledge import Knowledge
        from cragline.techniques.naming import named

        parts["extensions"] = [*named(self.techniques), *listed(parts.get("extensions", ()))]
        for job in ("judge", "strong_model", "fallback_model"):
            if job not in parts:
                other = getattr(self, job)
                parts[job] = other.connected() if isinstance(other, Hosted) else other
        model = parts.pop("model") if "model" in parts else chat_model(self)
        return Agent(
            knowledge or Knowledge(self.store, qdrant=self.qdrant), model, **{"settings": alone(self), **parts}
        )


def chat_model(config: Config) -> "ChatModel | None":
    if config.model is None:
        if config.base_url or config.price or config.window:
            raise UsageError("base_url, price and window describe a chat model; name one with --model or `model`.")
        return None
    return Hosted(name=config.model, base_url=config.base_url, price=config.price, window=config.window).connected()
