"""Any LangChain chat model behind one call that is capped, streamed, counted and made exactly once."""

from cragline.models.chat.model import ChatModel

__all__ = ["ChatModel"]
