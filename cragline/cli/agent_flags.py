"""The flags that describe an agent, for every command that makes one."""

import inspect
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from cragline.cli import options
from cragline.cli.loading import load_agent
from cragline.cli.output import err, plain, progress_bar
from cragline.cli.where import Where, parse_where
from cragline.core.errors import UsageError

if TYPE_CHECKING:
    from cragline.agent import Agent
    from cragline.config import Config
    from cragline.core.chat import Price
    from cragline.core.principal import Principal
    from cragline.knowledge import Knowledge

_BESIDE_AN_AGENT = ("store", "tenant", "roles", "user", "where")


def _model(text: str, *names: str, **more: Any) -> Any:
    return Option(*names, help=text, rich_help_panel="Chat model", show_default=False, **more)


def _limit(text: str) -> Any:
    return Option(help=text, rich_help_panel="Budget of each question", show_default=False)


@dataclass(frozen=True)
class AgentFlags:
    docs: Annotated[list[Path] | None, Option(help="Bring the store up to date with this file or folder first.")] = None
    store: options.Store = options.DEFAULT_STORE
    tenant: options.Tenant = "default"
    roles: options.Roles = ""
    user: options.User = "anonymous"
    where: Where = None
    model: Annotated[str | None, _model("Who writes: openai:gpt-4o-mini, ollama:llama3.2, ...", metavar="SPEC")] = None
    base_url: Annotated[str | None, _model("The model's server.", metavar="URL")] = None
    price: Annotated[str | None, _model("US dollars for a million tokens.", metavar="INPUT,OUTPUT")] = None
    window: Annotated[int | None, _model("The model's context window, in tokens.", min=1)] = None
    instructions: Annotated[str, _model("Its role, voice and language.")] = ""
    judge: Annotated[str | None, _model("A second model, for doubtful claims.", metavar="SPEC")] = None
    strong_model: Annotated[str | None, _model("For hard questions and failed drafts.", metavar="SPEC")] = None
    fallback_model: Annotated[str | None, _model("For when a provider is down.", metavar="SPEC")] = None
    check: Annotated[
        str | None, _model("Who checks a draft: `model`, by a verifying call, or the `local` model alone.", "--check")
    ] = None
    observe: Annotated[bool, _model("Mark verdicts, and show the draft all the same.", "--observe")] = False
    max_iterations: Annotated[int | None, _limit("Rounds of retrieval.")] = None
    max_tokens: Annotated[int | None, _limit("Tokens in and out, over all chat calls.")] = None
    max_cost_usd: Annotated[float | None, _limit("US dollars.")] = None
    max_seconds: Annotated[float | None, _limit("Active time.")] = None
    max_tool_calls: Annotated[int | None, _limit("Calls of tools.")] = None
    max_bytes: Annotated[int | None, _limit("Text taken in from searches and tools.")] = None
    max_concurrency: Annotated[int | None, _limit("Calls in flight at once.")] = None

    @property
    def principal(self) -> "Principal":
        return options.principal(self.user, self.tenant, self.roles)

    @property
    def filter(self) -> dict[str, Any] | None:
        return parse_where(self.where)

    def agent(self, *, create: bool = False) -> "Agent":
        from cragline.config import chat_model

        config = self.config()
        model = chat_model(config)  # a mistake in it must not wait for the ingestion
        return config.agent(self._knowledge(config, create), model=model)

    def agent_or_own(self, spec: str | None, *, create: bool = False) -> "Agent":
        """The application's own, if `--agent` names one."""
        if not spec:
            return self.agent(create=create)
        if self != replace(AgentFlags(), **{name: getattr(self, name) for name in _BESIDE_AN_AGENT}):
            raise UsageError("--agent brings its own documents, models and budget; leave their flags out.")
        return load_agent(spec)

    def _knowledge(self, config: "Config", create: bool) -> "Knowledge":
        from cragline.knowledge import Knowledge
        from cragline.knowledge.readers import walk

        next(walk(self.docs or []), None)  # a missing path must not leave an empty store behind
        knowledge = Knowledge(self.store, qdrant=config.qdrant, create=create or bool(self.docs))
        if self.docs:
            with progress_bar("Ingesting") as progress:
                report = knowledge.ingest(self.docs, tenant=self.tenant, prune=True, progress=progress)
            for failure in report.failures:
                err.print(plain(f"cragline: {failure}"))
        return knowledge

    def config(self) -> "Config":
        from pydantic import ValidationError

        from cragline.config import Config
        from cragline.core.budget import Budget

        limits = {name: limit for name in Budget.model_fields if (limit := getattr(self, name)) is not None}
        try:
            Budget(**limits)
        except ValidationError as error:
            fault = error.errors()[0]
            flag = "--" + str(fault["loc"][0]).replace("_", "-")
            raise UsageError(f"{flag} cannot be {fault['input']}: {fault['msg'].lower()}.") from error
        named = {name: value for name, value in vars(self).items() if name in Config.model_fields}
        named |= {
            "price": parse_price(self.price),
            "budget": limits,
            "check": self.check,
            "editing": self.observe and {"observe_only": True},
        }
        given = {name: value for name, value in named.items() if value}
        if self.model and Config.load().model not in (None, self.model):
            given = {"base_url": None, "price": None, "window": None, **given}  # they describe the configured model
        return Config.load(**given)


def parse_price(amounts: str | None) -> "Price | None":
    from cragline.core.chat import Price

    if amounts is None:
        return None
    try:
        for_input, for_output = map(float, amounts.split(","))
        return Price(input=for_input, output=for_output)
    except ValueError as error:
        raise UsageError(f"--price cannot be {amounts}; give two amounts, as in 0.15,0.60.") from error


def with_agent_flags(command: Callable[..., None], only: Collection[str] = ()) -> Callable[..., None]:
    """Shows Typer the fields of `AgentFlags` in place of the command's first parameter, which receives them."""
    own = list(inspect.signature(command).parameters.values())[1:]
    shared = {name: one for name, one in inspect.signature(AgentFlags).parameters.items() if not only or name in only}

    @wraps(command)
    def spread(**given: Any) -> None:
        command(AgentFlags(**{name: given.pop(name) for name in shared}), **given)

    spread.__signature__ = inspect.Signature([*own, *shared.values()])  # type: ignore[attr-defined]
    spread.__annotations__ = {parameter.name: parameter.annotation for parameter in (*own, *shared.values())}
    return spread
