"""The support bot as a graph of LangGraph's server. It is made once, when the server starts."""

from examples.support_bot import served

agent = served.agent()
agent.warm()
graph = agent.graph
