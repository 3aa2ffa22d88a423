"""What each worker of load.py serves: the support bot's real tools, over a shop in which every order exists."""

import os

from cragline.config import Config
from examples.support_bot.bot import Shop


class EndlessShop(Shop):
    def order(self, order_id, customer):
        return "kettle", 40.0, "delivered"


agent = Config.load().agent(tools=EndlessShop(os.environ["SHOP_FOLDER"], os.environ["PAYMENTS_URL"]).tools())
