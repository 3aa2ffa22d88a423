"""Writes surface.txt: every name, argument, field, setting, flag and route that a later release must keep working.

python -m tests.surface
"""

import ast
import asyncio
import dataclasses
import inspect
import re
import tempfile
import types
import typing
from functools import cache, cached_property
from importlib import import_module
from pathlib import Path

from pydantic import BaseModel
from typer.main import get_command

import cragline
from cragline import cli, pytest_plugin, serve
from cragline.core.layers import keys_of
from cragline.graph import state
from cragline.serve import mcp
from cragline.telemetry import health

SNAPSHOT = Path(__file__).with_name("surface.txt")
MODULES = [
    "cragline",
    *(f"cragline.{one}" for one in "tools extending techniques evals testing serve telemetry".split()),
]

#: Members and constructors' arguments that the package's own layers share. They are in no manual, and may change.
INTERNAL = {
    "ChatModel": "card complete meter",
    "Knowledge": "database lag may_hang may_read may_skip_reranker mendings retrieve still_says",
    "Retriever": "database may_hang may_read may_skip_reranker mendings retrieve still_says",
    "Models": "checker draft_checker embedder named reader reranker",
    "Answer": "documents",
    "CallError": "billable",
    "Blocked": "code retry_after retryable",
    "Blocked.__init__": "code retry_after retryable",
    "Extension": "exits function how name order target",
    "Step": "has_time_to_spare sparing aside branch broken_limit bytes_left call charge fits_window gather node "
    "spent worst",
    "Turn": "acting asked because end ended ending extract hand_off memory outcome to_search tools web_search "
    "with_acting with_writing writing",
    "SearchState": "extent extracts hopping is_due is_further is_unranked own_grade query_fault requests reworded "
    "reworded_from searched_web spare_hits topic",
    "Move": "to turn",
    "Draft": "by_another is_talk job judged messages requests tag",
    "Statement": "effects lead",
    "Message": "state tool_call_id tool_calls",
    "ModelCard": "calls_tools reasons skips",
    "Opening": "setup",
    "Failure": "exception of",
    "Listing": "digest key",
    "Access": "inherited from_row held readers is_open",
    "ScriptedModel": "bind_tools",
    "AdaptiveRAG": "hops",
    "NoteWriter": "ask max_cost_usd max_tokens timeout",
    "Scorer": "match scores stage warm",
    "Shortened": "count_tokens dimensions embed_passages embed_query multilingual name reads warm window",
    "Trial": "of",
    "Estimate": "of",
    "Expect": "gold",
    "Scenario": "expectations",
    "Customer": "turn",
    "Called": "bounds",
    "Decided": "bounds",
    "Reserved": "bounds",
    "Order": "uses",
    "Fault": "can_strike",
    "FaultSchedule": "draw struck",
}
#: The internal arguments of the methods that give a changed turn.
CHANGED = {"but": INTERNAL["Turn"].split(), "with_search": INTERNAL["SearchState"].split()}
#: What `cragline calibrate` stores. It is a format with a version, and nobody writes it by hand.
FITTED = ("grading", "calibration")
#: Classes that an application is given, and never makes.
GIVEN = "Draft Extension ModelError Move OutOfBudget Refused Report Step Tool Trace Trial Turn".split()
#: An application uses these by calling an object, or in a `with`.
SPECIAL = ("__call__", "__enter__")


class Python:
    """The exported names, and then the classes that they take or return."""

    def __init__(self):
        self.reached = []
        #: Each class, function, method and property that has been listed, by name.
        self.listed = {}
        self.exported = {getattr(import_module(one), name) for one in MODULES for name in import_module(one).__all__}
        self.settings = {kind for kind in keys_of(cragline.Config).values() if isinstance(kind, type)} - self.exported

    def lines(self):
        for module in map(import_module, MODULES):
            yield f"\n# {module.__name__}\n"
            for name in sorted(module.__all__):
                yield from self._exported(name, getattr(module, name))
        yield "\n# What those take and give. They are not imported, but given as plain data or only read.\n"
        described = {}
        for kind in self.reached:
            if kind not in self.exported | self.settings:
                described[kind.__name__, kind.__module__] = [f"class {kind.__name__}", *self._members(kind)]
        yield from (line for key in sorted(described) if described[key][1:] for line in described[key])

    def _exported(self, name, value):
        if inspect.isfunction(value):
            self.listed[f"{value.__module__}.{name}"] = value
            yield f"def {name}{self._signature(value)}"
        elif not isinstance(value, type):
            yield f"{name} = {self.type_of(value, cragline)}"
        else:
            bases = [one.__name__ for one in value.__mro__[1:] if one in self.exported or one is ValueError]
            yield f"class {name}({', '.join(bases)})".removesuffix("()")
            if name not in GIVEN and not _fields(value) and _is_ours(_maker(value, self.exported - {value})):
                hidden = INTERNAL.get(f"{name}.__init__", "").split()
                yield f"    __init__{self._signature(value.__init__, hidden)}"
            yield from self._members(value)

    def _members(self, kind):
        self.listed[f"{kind.__module__}.{kind.__name__}"] = kind
        ours = [one for one in reversed(kind.__mro__) if _is_ours(one)]
        hidden = " ".join(INTERNAL.get(one.__name__, "") for one in ours).split()
        ours = [one for one in ours if not any(issubclass(base, one) for base in self.exported & set(kind.__mro__[1:]))]
        members = {name: annotation for one in ours for name, annotation in _attributes(one).items()}
        members |= {name: member for one in ours for name, member in vars(one).items() if _is_method(member)}
        fields = {} if issubclass(kind, cragline.Settings) else _fields(kind)
        for name, (annotation, default) in fields.items():
            if name not in hidden and not name.startswith("_"):
                yield f"    {name}: {self.type_of(annotation, kind)}{_default(default, ' = ')}"
        for name, member in sorted(members.items()):
            if (name.startswith(("_", "model_")) and name not in SPECIAL) or name in hidden or name in fields:
                continue
            if name == "replace" and kind not in self.exported:
                continue
            if not isinstance(member, str):
                self.listed[f"{kind.__module__}.{kind.__name__}.{name}"] = getattr(kind, name)
            if isinstance(member, property | cached_property):
                getter = member.fget if isinstance(member, property) else member.func
                yield f"    {name}: {self.type_of(inspect.signature(getter).return_annotation, getter)}"
            elif isinstance(member, str):
                yield f"    {name}: {self.type_of(member, kind)}".removesuffix(": ")
            else:
                yield f"    {name}{self._signature(getattr(kind, name), CHANGED.get(name, ()))}"

    def _signature(self, function, hidden=()):
        signature, shown = inspect.signature(function), []
        for one in signature.parameters.values():
            if one.name not in ("self", *hidden):
                shown += self._parameter(one, function, hidden, is_starred=any(part.startswith("*") for part in shown))
        shown = [part for n, part in enumerate(shown, 1) if part != "/" or "/" not in shown[n:]]
        returns = (
            "" if function.__name__ == "__init__" else f" -> {self.type_of(signature.return_annotation, function)}"
        )
        if len(listed := ", ".join(shown)) > 80:
            listed = "".join(f"\n        {part}," for part in shown) + "\n    "
        return f"({listed}){returns}"

    def _parameter(self, one, function, hidden, is_starred):
        star = ["*"] * (not is_starred)
        if typing.get_origin(one.annotation) is typing.Unpack:
            [keys] = typing.get_args(one.annotation)
            offered = {key: kind for key, kind in keys.__annotations__.items() if key not in hidden}
            return star + [f"{key}: {self.type_of(kind, keys)} = ..." for key, kind in offered.items()]
        prefix = {one.VAR_POSITIONAL: "*", one.VAR_KEYWORD: "**"}.get(one.kind, "")
        shown = f"{prefix}{one.name}: {self.type_of(one.annotation, function)}{_default(one.default, ' = ')}"
        return [*star * (one.kind is one.KEYWORD_ONLY), shown, *["/"] * (one.kind is one.POSITIONAL_ONLY)]

    def type_of(self, kind, owner):
        """In words that do not depend on Python's version, or on the module that a class happens to be in."""
        origin, arguments = typing.get_origin(kind), typing.get_args(kind)
        if isinstance(kind, str | typing.ForwardRef):
            return self._written(getattr(kind, "__forward_arg__", kind), owner)
        if origin is typing.Annotated:
            return self.type_of(arguments[0], owner)
        if origin is typing.Literal:
            return " | ".join(map(repr, arguments))
        if origin in (typing.Union, types.UnionType):
            return " | ".join(
                sorted({self.type_of(one, owner) for one in arguments}, key=lambda one: (one == "None", one))
            )
        if origin or isinstance(kind, list):
            inner = ", ".join(self.type_of(one, owner) for one in arguments or (() if origin else kind))
            return f"{origin.__name__ if origin else ''}[{inner}]"
        if _is_ours(kind) and kind not in self.reached:
            self.reached.append(kind)
        return "None" if kind in (None, type(None)) else "..." if kind is ... else getattr(kind, "__name__", str(kind))

    def _written(self, annotation, owner):
        names = _names(inspect.getmodule(owner))

        def meaning(word):
            return self.type_of(names[word[0]], owner) if word[0] in names else word[0]

        return re.sub(r"\b[A-Z]\w*\b(?![\['])", meaning, annotation)


@cache
def _names(module):
    """A module's names, with those that it imports or defines only for the type checker."""
    names = dict(vars(module))
    blocks = (one for one in ast.parse(inspect.getsource(module)).body if isinstance(one, ast.If))
    for line in (line for block in blocks if ast.unparse(block.test) == "TYPE_CHECKING" for line in block.body):
        if isinstance(line, ast.Assign):
            names[line.targets[0].id] = ast.unparse(line.value)
        elif isinstance(line, ast.ImportFrom) and line.module.startswith("cragline."):
            names |= {one.asname or one.name: _names(import_module(line.module))[one.name] for one in line.names}
    return names


def _is_ours(kind):
    return isinstance(kind, type) and kind.__module__.startswith("cragline.")


def _is_method(member):
    return inspect.isfunction(member) or isinstance(member, property | cached_property | classmethod | staticmethod)


def _maker(kind, others):
    """The class whose constructor it uses, unless another exported class shows that one."""
    maker = next(one for one in kind.__mro__ if "__init__" in vars(one))
    return None if any(issubclass(base, maker) for base in others & set(kind.__mro__)) else maker


def _attributes(kind):
    """Those that its body declares or its constructor sets, each with its annotation if it has one."""
    if _fields(kind):
        return {}
    declared = dict.fromkeys(inspect.get_annotations(kind), "")
    if not inspect.isfunction(init := vars(kind).get("__init__")):
        return declared
    nodes = list(ast.walk(ast.parse(inspect.getsource(init).strip())))
    annotations = {node.target: ast.unparse(node.annotation) for node in nodes if isinstance(node, ast.AnnAssign)}
    stored = (node for node in nodes if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store))
    return declared | {node.attr: annotations.get(node, "") for node in stored if ast.unparse(node.value) == "self"}


def _fields(kind):
    """Each one's type and default."""
    empty = inspect.Parameter.empty
    if issubclass(kind, BaseModel):
        ours = {name for one in kind.__mro__ if _is_ours(one) for name in inspect.get_annotations(one)}
        fields = {name: field for name, field in kind.model_fields.items() if name in ours}
        return {name: (one.annotation, empty if one.is_required() else one.default) for name, one in fields.items()}
    if dataclasses.is_dataclass(kind) or hasattr(kind, "_fields"):
        return {name: (one.annotation, one.default) for name, one in inspect.signature(kind).parameters.items()}
    return {}


def _default(value, sign):
    if value is inspect.Parameter.empty:
        return ""
    is_plain = value is None or (type(value) in (bool, int, float, str, tuple, dict) and len(repr(value)) < 40)
    return sign + (repr(value) if is_plain else "...")


def graph():
    yield "\n# The keys of agent.graph\n"
    for shape in (state.Input, state.Output, state.Context):
        yield f"{shape.__name__.lower()}: {', '.join(shape.__annotations__)}"


def settings(python):
    yield "\n# Settings: the keys of Config, cragline.toml and the environment\n"
    for key, kind in keys_of(cragline.Config).items():
        if key[:2] != FITTED:
            yield ".".join(key) if _is_ours(kind) else f"{'.'.join(key)}: {python.type_of(kind, cragline)}"


def other_settings():
    yield "\n# Other environment variables, and pytest's options\n"
    readers = map(import_module, ("cragline.config", "cragline.models.encoders.settings"))
    yield from sorted({name for one in readers for name in re.findall(r"CRAGLINE_[A-Z]+\b", inspect.getsource(one))})
    options = []
    add = lambda name, *_, **__: options.append(name)  # noqa: E731
    pytest_plugin.pytest_addoption(types.SimpleNamespace(addini=add, addoption=add))
    yield from options


def commands(python, command, words):
    yield f"\n{words}"
    for one in command.params:
        names = ", ".join(one.opts + one.secondary_opts) if one.param_type_name == "option" else one.name.upper()
        kind = python.type_of(inspect.signature(command.callback).parameters[one.name].annotation, command.callback)
        yield f"    {names}: {kind.removesuffix(' | None')}{_default(one.default, ' = ') if one.default else ''}"
    for name, inner in sorted(getattr(command, "commands", {}).items()):
        yield from commands(python, inner, f"{words} {name}")


def routes(agent):
    yield "\n# HTTP. A name with a * is required.\n"
    api = serve.application(agent).openapi()
    for path, operations in sorted(api["paths"].items()):
        for method, operation in operations.items():
            given = [f"{one['in']} {one['name']}" for one in operation.get("parameters", ()) if one["in"] != "path"]
            given += [f"body {body}" for body in _contents(operation.get("requestBody", {}))]
            status, reply = next(iter(operation["responses"].items()))
            yield f"{method.upper()} {path}({', '.join(given)}) -> {status} {' | '.join(_contents(reply))}".strip()
    yield ""
    yield from (f"{name}: {_schema(schema)}" for name, schema in sorted(api["components"]["schemas"].items()))
    yield "\n# MCP\n"
    for tool in asyncio.run(mcp.server(agent, cragline.Principal()).list_tools()):
        yield f"{tool.name}({_schema(tool.input_schema)}) -> {_schema(tool.output_schema)}"
    yield "\n# Metrics\n"
    [metrics] = agent.observers
    gauges = {f"cragline_{name} gauge" for name, *_ in health.readings(agent.knowledge)}  # an empty store lacks some
    yield from sorted({f"{family.name} {family.type}" for family in metrics.registry.collect()} | gauges)


def _contents(message):
    return [_schema(one.get("schema", {})) or kind for kind, one in message.get("content", {}).items()]


def _schema(schema):
    names = (name + "*" * (name in schema.get("required", ())) for name in schema.get("properties", ()))
    return schema.get("$ref", "").rpartition("/")[2] or ", ".join(names)


def surface():
    with tempfile.TemporaryDirectory() as folder, cragline.Knowledge(folder) as knowledge:
        served = list(routes(cragline.Agent(knowledge)))
    head = "What every later release of cragline keeps working. `python -m tests.surface` writes this file."
    python = Python()
    keys = list(settings(python))
    command_line = ["\n# The command line", *commands(python, get_command(cli.application()), "cragline")]
    return "\n".join([head, *python.lines(), *graph(), *keys, *other_settings(), *command_line, *served]) + "\n"


if __name__ == "__main__":
    SNAPSHOT.write_text(surface(), encoding="utf-8")
