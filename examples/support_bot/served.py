"""The bot behind the chat page, with the chat model that CRAGLINE_MODEL or cragline.toml names, or else the script.

cragline serve --agent examples.support_bot.served:agent --user ada
"""

import atexit
from contextlib import ExitStack

from cragline import Config
from examples.support_bot import payments
from examples.support_bot.bot import INSTRUCTIONS, Shop, policies
from examples.support_bot.script import scripted_model

#: The store and the orders are kept here, under the working folder.
FOLDER = "support-bot"


def agent():
    """Its payment service lasts as long as the process."""
    kept = ExitStack()
    atexit.register(kept.close)
    shop, knowledge = Shop(FOLDER, kept.enter_context(payments.running())), kept.enter_context(policies(FOLDER))
    config = Config.load()
    parts = {"tools": shop.tools(), "hand_off": shop.hand_off, "instructions": INSTRUCTIONS}
    return config.agent(knowledge, **parts, **({} if config.model else {"model": scripted_model()}))
