"""What is known of a model before it is called: its window, its price and what it can do."""

import re
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import TYPE_CHECKING

from cragline.core.chat import ModelCard, Price
from cragline.core.log import logger
from cragline.models.chat.vendors import Facts, Vendor

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, ModelPrice, TieredPrices

#: LangChain's names for providers, where genai-prices has another. A provider in neither has no price.
_PROVIDERS = {
    "amazon_bedrock": "aws",
    "google_genai": "google",
    "google_vertexai": "google",
    "xai": "x-ai",
}
#: Models that nobody else can run, so that an unknown server which offers one is a gateway to its maker.
_CLOSED = re.compile(r"openai:(gpt-[3-9]|o\d)|anthropic:claude-")


def card_of(vendor: Vendor, *, price: Price | None) -> ModelCard:
    listing = _listing(vendor)
    rates = _rates(listing, getattr(vendor.model, "service_tier", None)) if listing else []
    window = vendor.window or _known_window(vendor, listing, rates)
    return ModelCard(
        name=vendor.name,
        window=window,
        price=_with_surcharge(price or _dearest(rates, window), vendor),
        reasons=vendor.reasons,
        calls_tools=vendor.calls_tools,
        skips=tuple(getattr(vendor.model, "__cragline_skips__", ())),
    )


def ask_server(vendor: Vendor) -> None:
    """Learn what the server tells of its model, unless the address is that of a provider with published figures."""
    if vendor.url and (listing := _listing_at(vendor, None, vendor.url)) and listing.context_window:
        vendor.facts = Facts()
        return
    try:
        vendor.facts = vendor.ask_server()
    except Exception as error:  # each SDK has its own classes, and a gateway may reply anything
        logger().debug("model_not_described", model=vendor.name, cause=type(error).__name__)


def _listing(vendor: Vendor) -> "ModelInfo | None":
    """Looked up by the server's address where there is one: a local model may bear a hosted model's name."""
    listing = _listing_at(vendor, None, vendor.url) if vendor.url else None
    if listing is None and (not vendor.url or _CLOSED.match(vendor.name)):
        return _listing_at(vendor, _PROVIDERS.get(vendor.provider, vendor.provider), None)
    return listing


def _listing_at(vendor: Vendor, provider: str | None, url: str | None) -> "ModelInfo | None":
    if not vendor.may_be_hosted:
        return None
    from genai_prices.data_snapshot import get_snapshot

    try:
        return get_snapshot().find_provider_model(vendor.model_name, None, provider, url)[1]
    except LookupError:
        return None


def _rates(listing: "ModelInfo", service_tier: str | None) -> "list[ModelPrice]":
    """The rates of each hour of the coming day, since some providers charge less at night."""
    now = datetime.now(UTC)
    context = {"service_tier": service_tier} if service_tier in ("priority", "fast") else None
    return [listing.get_prices(now + timedelta(hours=hour), context) for hour in range(24)]


def _known_window(vendor: Vendor, listing: "ModelInfo | None", rates: "list[ModelPrice]") -> int:
    """No larger than the first price tier, so that one price holds for every call."""
    published = vendor.profile.get("max_input_tokens") or (listing and listing.context_window)
    window = vendor.told.window or published or vendor.assumed_window
    return min([window, *(tier.start for rate in rates for tier in getattr(rate.input_mtok, "tiers", ()))])


def _dearest(rates: "list[ModelPrice]", window: int) -> Price | None:
    def most(key: str) -> float | None:
        return max(
            (_within(value, window) for rate in rates if (value := getattr(rate, key)) is not None), default=None
        )

    reading, writing = most("input_mtok"), most("output_mtok")
    if reading is None or writing is None or most("requests_kcount"):  # a fee for each call fits no price per token
        return None
    return Price(
        input=reading, output=writing, cached_input=most("cache_read_mtok"), cache_write=most("cache_write_mtok")
    )


def _with_surcharge(price: Price | None, vendor: Vendor) -> Price | None:
    if price is None or price.cache_write is not None or vendor.cache_write_factor is None:
        return price
    return price.replace(cache_write=price.input * vendor.cache_write_factor)


def _within(rate: "Decimal | TieredPrices", window: int) -> float:
    if isinstance(rate, Decimal):
        return float(rate)
    return float(max([rate.base, *(tier.price for tier in rate.tiers if tier.start < window)]))
