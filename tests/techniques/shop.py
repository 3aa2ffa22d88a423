"""Five short documents: two hops to a birthplace, and three on returning ropes."""

import re

from cragline.telemetry.measures import is_search

FOUNDER = "Where was the Kestrel founder born?"
BORN = "Ines Varga was born in Porto"
DAYS = "Within how many days can ropes be returned?"
DOCUMENTS = {
    "Kestrel": "Kestrel is a climbing company. The Kestrel founder is Ines Varga.",
    "Ines Varga": f"{BORN}. She studied geology, glaciers and volcanoes at university.",
    "Shop": "Ropes can be returned within 14 days.",
    "Terms": "Customers may send ropes back for a refund, and have a period of 30 days to do so.",
    "Questions": "You have 30 days to send ropes back to us.",
}


def searches(agent, answer):
    return [call.request["query"] for call in agent.trace(answer.run_id).calls if is_search(call)]


def by_source(replies):
    return lambda messages: replies[" ".join(re.findall(r'title="(\w+)"', messages[-1].text))]
