"""The graph.

route ──► retrieve ──► grade ──► generate ──► verify_citations ──► finish
  │          ▲           │          ▲                  │
  │          └─ rewrite ◄┘          └─ repair, quote ──┘
  └──► finish (small talk)                     any node ──► finish, with a reason
"""

from operator import itemgetter

from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph

from cragline.graph.bridge import Bridge
from cragline.graph.generate import generate
from cragline.graph.grade import grade
from cragline.graph.retrieve import retrieve
from cragline.graph.rewrite import rewrite
from cragline.graph.route import route
from cragline.graph.state import Context, Input, Output, State
from cragline.graph.turn import FINISH, Node
from cragline.graph.verify_citations import verify_citations

Graph = CompiledStateGraph[State, Context, Input, Output]

#: Each node, and where it may send a run besides to the finish.
NODES: dict[str, tuple[Node, list[str]]] = {
    "route": (route, ["retrieve"]),
    "retrieve": (retrieve, ["grade"]),
    "grade": (grade, ["generate", "rewrite"]),
    "rewrite": (rewrite, ["retrieve", "generate"]),
    "generate": (generate, ["verify_citations"]),
    "verify_citations": (verify_citations, ["generate"]),
}

#: The budget ends a run. LangGraph's own limit, which is 25 inside a Runnable chain, must never come first.
RECURSION_LIMIT = 100_000


def build(bridge: Bridge) -> Graph:
    graph = StateGraph(State, Context, input_schema=Input, output_schema=Output)
    graph.add_node("begin", bridge.begin())
    graph.add_edge(START, "begin")
    graph.add_conditional_edges("begin", itemgetter("next"), ["route", END])
    for name, (node, exits) in NODES.items():
        graph.add_node(name, bridge.node(name, node))
        graph.add_conditional_edges(name, itemgetter("next"), [*exits, FINISH])
    graph.add_node(FINISH, bridge.finish())
    graph.add_edge(FINISH, END)
    # No checkpointer, not even a parent's: the journal is the truth, and a resumed run starts again from `begin`.
    return graph.compile(checkpointer=False, name="cragline").with_config(recursion_limit=RECURSION_LIMIT)
