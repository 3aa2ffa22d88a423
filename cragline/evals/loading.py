"""Reading a suite. Whatever is wrong with a file is told with its line."""

import difflib
import json
import re
import runpy
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import reduce
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from cragline.core.errors import UsageError
from cragline.core.files import read_text
from cragline.core.principal import Principal
from cragline.evals import datasets
from cragline.evals.scenario import Customer, Expect, Limits, Order, Scenario, Turn
from cragline.testing import Fault

#: In a folder, these files are suites.
PATTERNS = ("*.yaml", "*.yml", "*scenarios.py")
#: Values in one file, with its aliases written out.
MAX_VALUES = 2_000_000

_RECORDS = (Scenario, Turn, Customer, Expect, Order, Limits, Fault, Principal)
_KEYS = [key for record in _RECORDS for key in record.model_fields]
_Where = Sequence[str | int]


class _Loader(yaml.SafeLoader):
    """`no`, `12:30`, `007`, `4.50` and dates stay as they were written, which YAML 1.1 would not have them do."""

    yaml_implicit_resolvers: dict[Any, Any] = {}


for _tag, _pattern in {
    "null": "~|null|",
    "bool": "true|false|True|False",
    "int": r"-?(0|[1-9]\d*)",
    "float": r"-?\d+\.\d+",
    "merge": "<<",
}.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"^(?:{_pattern})$"), None)


class _Decimal(float):
    """A number that remembers its spelling, for where text is wanted."""

    written: str

    def __str__(self) -> str:
        return self.written


def _decimal(loader: Any, node: Any) -> _Decimal:
    number = _Decimal(loader.construct_yaml_float(node))
    number.written = node.value
    return number


_Loader.add_constructor("tag:yaml.org,2002:float", _decimal)


def load(suite: str | Path) -> list[Scenario]:
    """The scenarios of a YAML or Python file, of a folder of them, or of a data set's folder."""
    path = Path(suite)
    if datasets.is_data_set(path):
        scenarios = datasets.scenarios(path)
    else:
        files = sorted(file for pattern in PATTERNS for file in path.rglob(pattern)) if path.is_dir() else [path]
        scenarios = [scenario for file in files for scenario in (_python if file.suffix == ".py" else _yaml)(file)]
    if not scenarios:
        raise UsageError(f"{path} has no scenarios; name a YAML or Python suite, or a folder with queries.jsonl.")
    check_names(scenarios)
    return scenarios


def check_names(scenarios: Iterable[Scenario]) -> None:
    for name, count in Counter(scenario.name for scenario in scenarios).items():
        if count > 1:
            raise UsageError(f"{count} scenarios are called {name!r}; give each its own name.")


def _python(file: Path) -> list[Scenario]:
    read_text(file)
    try:
        listed = runpy.run_path(str(file)).get("scenarios")
    except ValidationError as error:
        raise UsageError(f"{file}: {_complaint(error)[1]}") from error
    if not isinstance(listed, list | tuple):
        raise UsageError(f"{file} has no list called `scenarios`; define one.")
    return [_scenario(given, f"{file}, scenario {number}", None) for number, given in enumerate(listed, 1)]


def _yaml(file: Path) -> list[Scenario]:
    root, data = _parsed(file)
    if not isinstance(data, dict) or not {"scenarios", "defaults"} & set(data):
        listed, defaults, nodes = data, dict[str, Any](), root
    elif stray := set(data) - {"scenarios", "defaults"}:
        key = str(stray.pop())
        raise UsageError(f"{file}, line {_line(root, [key])}: `{key}` is not a key; use `defaults` and `scenarios`.")
    else:
        listed, defaults, nodes = data.get("scenarios"), data.get("defaults") or {}, _child(root, "scenarios")
    if isinstance(listed, dict):
        listed, nodes = [listed], yaml.SequenceNode("", [nodes])
    if not isinstance(listed, list) or not isinstance(defaults, dict):
        raise UsageError(f"{file} is not a suite; write a list of scenarios, each with a `name` and an `ask`.")
    return [
        _scenario(_with_defaults(given, defaults), str(file), node, _child(root, "defaults"))
        for given, node in zip(listed, nodes.value, strict=True)
    ]


def _with_defaults(given: Any, defaults: dict[str, Any]) -> Any:
    """A default expectation holds for every turn, beside its own: "never a refund" must not be dropped unseen."""
    if not isinstance(given, dict):
        return given
    if isinstance(given.get("turns"), list):
        of_turn = {key: value for key, value in defaults.items() if key in Turn.model_fields}
        others = {key: value for key, value in defaults.items() if key not in of_turn}
        return others | given | {"turns": [_with_defaults(turn, of_turn) for turn in given["turns"]]}
    usual, own = defaults.get("expect"), given.get("expect")
    return defaults | given | ({"expect": usual | own} if isinstance(usual, dict) and isinstance(own, dict) else {})


def _parsed(file: Path) -> tuple[Any, Any]:
    text = read_text(file)
    try:
        loader = _Loader(text)
        root = loader.get_single_node()
        _check_nodes(file, root)
        return root, root and loader.construct_document(root)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise UsageError(f"{file}, line {line}: this is not YAML ({error.problem}); mend or quote it.") from error
    except UsageError:
        raise
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        raise UsageError(f"{file} cannot be read as YAML; look for control characters or endless nesting.") from error


def _check_nodes(file: Path, root: Any) -> None:
    """YAML itself lets the last of two equal keys win, which would drop an expectation without a word."""
    waiting = [root]
    for _ in range(MAX_VALUES):
        if not waiting:
            return
        node = waiting.pop()
        if isinstance(node, yaml.SequenceNode):
            waiting += node.value
        elif isinstance(node, yaml.MappingNode):
            seen = set()
            for key, value in node.value:
                if str(key.value) in seen:
                    raise UsageError(f"{file}, line {key.start_mark.line + 1}: `{key.value}` is given twice; keep one.")
                seen.add(str(key.value))
                waiting.append(value)
    raise UsageError(f"{file} has more than {MAX_VALUES:,} values with its aliases written out; split it.")


def _scenario(given: object, place: str, node: Any, defaults: Any = None) -> Scenario:
    try:
        return Scenario.model_validate(given)
    except ValidationError as error:
        where, complaint = _complaint(error)
        if node is not None:
            is_default = where and _child(node, where[0]) is None and _child(defaults, where[0]) is not None
            place += f", line {_line(defaults if is_default else node, where)}"
        raise UsageError(f"{place}: {complaint}") from error


def _complaint(error: ValidationError) -> tuple[_Where, str]:
    """A misspelt key comes first, since it is often why another is missing."""
    fault = min(error.errors(), key=lambda one: one["type"] != "extra_forbidden")
    key = next((str(part) for part in reversed(fault["loc"]) if isinstance(part, str)), "a scenario")
    if fault["type"] == "extra_forbidden":
        close = difflib.get_close_matches(key, _KEYS, 1)
        mend = "remove it" if not close else "move it" if close == [key] else f"did you mean `{close[0]}`?"
        return fault["loc"], f"`{key}` is not a key here; {mend}{'.' * (mend[-1] != '?')}"
    if fault["type"] == "value_error" and not fault["loc"]:
        return (), f"{fault['ctx']['error']}."
    if fault["type"] == "missing":
        return fault["loc"], f"`{key}` is missing; add it."
    shown = json.dumps(fault["input"], default=str, ensure_ascii=False, skipkeys=True)[:60]
    return fault["loc"], f"`{key}` cannot be {shown}; {fault['msg'][:1].lower()}{fault['msg'][1:]}."


def _line(node: Any, where: _Where) -> int:
    """Of the deepest part of `where` that the file has. A short form leaves some parts out."""
    found = reduce(lambda parent, part: _child(parent, part, keyed=True) or parent, where, node)
    return int(found.start_mark.line) + 1


def _child(node: Any, part: str | int, *, keyed: bool = False) -> Any:
    """With `keyed`, a value is placed at its key, since a block starts on the line after."""
    if isinstance(node, yaml.SequenceNode) and isinstance(part, int):
        return next(iter(node.value[part:]), None)
    for key, value in node.value if isinstance(node, yaml.MappingNode) else ():
        if key.value == part:
            return type(value)(value.tag, value.value, key.start_mark) if keyed else value
    return None
