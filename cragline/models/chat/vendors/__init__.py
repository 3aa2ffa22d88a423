"""What differs from one provider to the next."""

import importlib
import sys

from langchain_core.language_models import BaseChatModel

from cragline.models.chat.vendors.base import Facts, Vendor

__all__ = ["Facts", "Vendor", "vendor_of"]

#: Our module and class for each LangChain module and class. Each is imported only with its extra.
_KNOWN = {
    ("openai", "OpenAI"): ("langchain_openai.chat_models.base", "BaseChatOpenAI"),
    ("anthropic", "Anthropic"): ("langchain_anthropic.chat_models", "ChatAnthropic"),
    ("ollama", "Ollama"): ("langchain_ollama.chat_models", "ChatOllama"),
}


def vendor_of(model: BaseChatModel, window: int | None) -> Vendor:
    for (our_module, our_class), (their_module, their_class) in _KNOWN.items():
        if isinstance(model, getattr(sys.modules.get(their_module), their_class, ())):
            vendor: Vendor = getattr(importlib.import_module(f"{__name__}.{our_module}"), our_class)(model, window)
            return vendor
    vendor = Vendor(model, window)
    vendor.warn_of_retries()
    return vendor
