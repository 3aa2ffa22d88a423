"""The graph of the usual LangGraph recipe: search, a chat call to grade each passage, one to write and one to check."""

import json
from typing import TypedDict

from langchain_core.prompts import ChatPromptTemplate
from langgraph.graph import END, START, StateGraph

#: How many passages are graded: LangChain's default for a retriever.
GRADED = 4
#: Shorter than those of LangGraph's tutorials, so the count of tokens favours the recipe.
PROMPTS = {
    "grade": 'Is this passage relevant to the question? Reply {{"answerable": true or false}}.\n{sources}\n{question}',
    "generate": "Answer briefly from the sources, and cite them. If they do not say, say so.\n{sources}\n{question}",
    "judge": 'Do the sources support the answer? Reply {{"supported": true or false}}.\n{sources}\n{answer}',
}


class State(TypedDict):
    question: str
    passages: list[str]
    answer: str | None


def recipe_graph(retrieve, model, saver):
    def call(purpose, state, passages):
        sources = "\n".join(f'<source n="{n}">\n{text}\n</source>' for n, text in enumerate(passages, 1))
        chain = ChatPromptTemplate([("human", PROMPTS[purpose])]) | model
        return chain.invoke({**state, "sources": sources}, {"metadata": {"purpose": purpose}}).text

    def search(state):
        return {"passages": retrieve(state["question"]), "answer": None}

    def grade(state):
        return {"passages": [one for one in state["passages"] if json.loads(call("grade", state, [one]))["answerable"]]}

    def generate(state):
        return {"answer": call("generate", state, state["passages"])}

    def judge(state):
        return {} if json.loads(call("judge", state, state["passages"]))["supported"] else {"answer": None}

    graph = StateGraph(State).add_sequence([search, grade]).add_sequence([generate, judge]).add_edge(START, "search")
    graph.add_conditional_edges("grade", lambda state: "generate" if state["passages"] else END)
    return graph.compile(checkpointer=saver)
