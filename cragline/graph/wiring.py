"""The graph.

route ──► retrieve ──► grade ──► generate ──► verify_citations ──► finish
  │          ▲           │          ▲                  │
  │          └─ rewrite ◄┘          └─ repair, quote ──┘
  ├──► act ⇄ approval ──────────────────────────────────┘ or retrieve, for the documents too
  └──► finish (small talk)                     any node ──► finish, with a reason

Before a refusal come the detours: search_web ──► grade, and escalate.
"""

from typing import TYPE_CHECKING

from cragline.graph.act import act
from cragline.graph.approval import approval
from cragline.graph.detours import DETOURS
from cragline.graph.escalate import escalate
from cragline.graph.generate import generate
from cragline.graph.grade import grade
from cragline.graph.retrieve import retrieve
from cragline.graph.rewrite import rewrite
from cragline.graph.route import route
from cragline.graph.search_web import search_web
from cragline.graph.table import Table
from cragline.graph.turn import FINISH, Node
from cragline.graph.verify_citations import verify_citations

if TYPE_CHECKING:
    from langgraph.graph.state import CompiledStateGraph

    from cragline.graph.bridge import Bridge
    from cragline.graph.state import Context, Input, Output, State

#: Each node, and where it may send a run besides to the finish.
NODES: dict[str, tuple[Node, list[str]]] = {
    "route": (route, ["retrieve", "act", "verify_citations", "escalate"]),
    "retrieve": (retrieve, ["grade", *DETOURS]),
    "grade": (grade, ["rewrite", *DETOURS]),
    "rewrite": (rewrite, ["retrieve", *DETOURS]),
    "generate": (generate, ["verify_citations", "retrieve", "escalate"]),
    "verify_citations": (verify_citations, ["generate", "retrieve", "search_web", "escalate"]),
    "act": (act, ["act", "approval", "retrieve", "generate", "verify_citations", "escalate"]),
    "approval": (approval, ["act"]),
    "search_web": (search_web, ["grade", "escalate"]),
    "escalate": (escalate, []),
}

#: The budget ends a run. LangGraph's own limit, which is 25 inside a Runnable chain, must never come first.
RECURSION_LIMIT = 100_000


def build(bridge: "Bridge", table: Table) -> "CompiledStateGraph[State, Context, Input, Output]":
    from langgraph.graph import END, START, StateGraph  # a replay needs only the table above

    from cragline.graph.state import Context, Input, Output, State

    graph = StateGraph(State, Context, input_schema=Input, output_schema=Output)
    graph.add_node("begin", bridge.begin(table.first), destinations=(table.first, END))
    graph.add_edge(START, "begin")
    for name, (node, exits) in table.nodes.items():
        graph.add_node(name, bridge.node(name, node), destinations=(*exits, FINISH))
    graph.add_node(FINISH, bridge.finish())
    graph.add_edge(FINISH, END)
    # No checkpointer, not even a parent's: the journal is the truth, and a resumed run starts again from `begin`.
    return graph.compile(checkpointer=False, name="cragline").with_config(recursion_limit=RECURSION_LIMIT)
