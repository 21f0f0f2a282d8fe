"""The price of storage, as a user gives it."""

import re
from typing import NamedTuple

from reaper.errors import ConfigError
from reaper.util.units import parse_size

_CURRENCY = r"[$€£¥₹]|[A-Z]{3}"
# With a decimal point or comma, but not "1,500", which may mean either. The page uses it too.
NUMBER = r"(?![1-9][0-9]{0,2},[0-9]{3}(?![0-9]))(?:[0-9]{1,9}(?:[.,][0-9]*)?|[.,][0-9]+)"
_PRICE = re.compile(rf"({_CURRENCY})? *({NUMBER}) *({_CURRENCY})? *(?:/ *((?i:[kmgtp]i?b)))?")


class Price(NamedTuple):
    """So much for one `unit`, of `unit_bytes` bytes, for a month."""

    amount: float
    currency: str
    unit: str
    unit_bytes: int


def parse_price(text: str) -> Price:
    """Raises ConfigError."""
    match = _PRICE.fullmatch(text.strip())
    if not match or re.fullmatch("[KMGTP]IB", match[3] or ""):
        raise ConfigError(
            f'"{text}" is not a price. Write that of a month, with no separator of thousands, '
            'as 0.023 (per GB) or "1500 JPY/TB"'
        )
    unit = match[4] or "GB"
    return Price(
        float(match[2].replace(",", ".")), match[1] or match[3] or "", unit, parse_size("1" + unit)
    )
