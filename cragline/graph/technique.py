"""Nodes and policies that come with options."""

from dataclasses import replace
from functools import partial

from pydantic import ConfigDict

from cragline.core.record import Chosen
from cragline.graph.extensions import Extension


class Technique(Chosen):
    """Its fields are its options, and its methods that `node` or `policy` decorate join the graph.

    A trace records the options, so they must hold nothing that an asker may not see.
    """

    model_config = ConfigDict(ignored_types=(Extension,), allow_inf_nan=False)


def extensions_of(technique: Technique) -> list[Extension]:
    members = {name: member for kind in reversed(type(technique).__mro__) for name, member in vars(kind).items()}
    unbound = (member for member in members.values() if isinstance(member, Extension))
    return [replace(one, function=partial(one.function, technique)) for one in unbound]


def name_of(technique: Technique) -> str:
    """Only ours have a bare name, so that a replay never takes an application's class for one of them."""
    kind = type(technique)
    return kind.__name__ if kind.__module__.startswith("cragline.") else f"{kind.__module__}.{kind.__qualname__}"
