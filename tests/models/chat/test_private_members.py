"""The private members of LangChain and the SDKs that the vendors' code uses, for want of public ones."""

import ast
import inspect
from operator import attrgetter
from pathlib import Path

import pytest

from cragline.models import chat
from tests.vendors import Provider

#: From a model object of each API: the path to the member, and the first parameters of a method.
USED = [
    ("completions", "_get_ls_params", ()),
    ("completions", "_agenerate", ("messages",)),
    ("completions", "_stream", ()),
    ("completions", "_astream", ()),
    ("completions", "_use_responses_api", ("payload",)),
    ("completions", "_convert_chunk_to_generation_chunk", ("chunk",)),
    ("completions", "_create_chat_result", ("response",)),
    ("completions", "root_async_client._client", None),
    ("anthropic", "_client.models", None),
    ("anthropic", "_async_client._client", None),
    ("anthropic", "_make_message_chunk_from_anthropic_event", ("event",)),
    ("ollama", "_client.show", ("model",)),
    ("ollama", "_async_client._client.base_url", None),
]


@pytest.mark.parametrize(("api", "path", "parameters"), USED)
def test_a_private_member_that_we_use_is_still_there(api, path, parameters):
    with Provider() as provider:
        model = provider.model(api)
    gone = f"{type(model).__name__}.{path} has gone or changed; mend its use in cragline/models/chat/vendors."
    try:
        member = attrgetter(path)(model)
    except AttributeError:
        pytest.fail(gone)
    if parameters is not None:
        assert tuple(inspect.signature(member).parameters)[: len(parameters)] == parameters, gone


def test_no_other_private_member_is_used():
    files = Path(chat.__file__).parent.rglob("*.py")
    nodes = [node for file in files for node in ast.walk(ast.parse(file.read_text(encoding="utf-8")))]
    attributes = [node for node in nodes if isinstance(node, ast.Attribute)]
    names = {node.attr for node in attributes if ast.unparse(node.value) not in ("self", "super()")}
    imports = [node for node in nodes if isinstance(node, ast.ImportFrom)]
    names |= {part for node in imports for part in (*node.module.split("."), *(alias.name for alias in node.names))}
    listed = {part for _, path, _ in USED for part in path.split(".")}
    assert {name for name in names - listed if name.startswith("_") and not name.startswith("__")} == set()
