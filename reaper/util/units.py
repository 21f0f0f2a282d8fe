"""Durations, sizes and timestamps, as people write and read them."""

import re
from datetime import UTC, datetime
from decimal import Decimal
from functools import lru_cache

_NUMBER = r"\d{1,18}(?:\.\d{1,9})?"
_SECONDS = {
    name: seconds
    for seconds, names in {
        1: "s sec secs second seconds",
        60: "m min mins minute minutes",
        3600: "h hr hrs hour hours",
        86400: "d day days",
        604800: "w wk wks week weeks",
    }.items()
    for name in names.split()
}
_TERM = re.compile(rf"({_NUMBER})\s*([A-Za-z]+)[\s,]*", re.ASCII)
_ISO = re.compile(
    rf"P(?:({_NUMBER})W)?(?:({_NUMBER})D)?(?:T(?:({_NUMBER})H)?(?:({_NUMBER})M)?(?:({_NUMBER})S)?)?",
    re.ASCII | re.IGNORECASE,
)
_LONGEST = 1000 * 365 * 86400
_BYTES = {"b": 1, "byte": 1, "bytes": 1} | {
    letter + suffix: base**power
    for power, letter in enumerate("kmgtpe", start=1)
    for suffix, base in (("b", 1000), ("ib", 1024))
}


def parse_duration(value: object) -> float:
    """Seconds in `7d`, `7 days`, `1h30m` or `P7D`. Raises ValueError."""
    text = " ".join(str(value).split())
    if re.fullmatch(_NUMBER, text):
        raise ValueError(f'the duration "{text}" has no unit. Write "{text}h" or "{text}d"')
    if (iso := _ISO.fullmatch(text)) and any(iso.groups()):
        terms = [(n, unit) for n, unit in zip(iso.groups(), "wdhms", strict=True) if n]
    else:
        terms = _TERM.findall(text) if not _TERM.sub("", text) else []
    if any(unit == "M" for _, unit in terms):
        raise ValueError(f'"{text}" could mean minutes or months. Write "min", or count days')
    if not terms or any(unit.lower() not in _SECONDS for _, unit in terms):
        raise ValueError(f'"{text}" is not a duration. Write a number and s, m, h, d or w, as "7d"')
    seconds = sum(float(number) * _SECONDS[unit.lower()] for number, unit in terms)
    if seconds > _LONGEST:
        raise ValueError(f'"{text}" is more than 1,000 years. Write a shorter duration')
    return seconds


def parse_size(value: object) -> int:
    """Bytes in `10 TB` (10^12 each) or `10TiB` (2^40 each). Raises ValueError."""
    text = " ".join(str(value).split())
    match = re.fullmatch(rf"({_NUMBER}) ?([a-z]+)", text.lower(), re.ASCII)
    if not match or match[2] not in _BYTES:
        raise ValueError(f'"{text}" is not a size. Write a number and a unit, as "10TB" or "10TiB"')
    return int(Decimal(match[1]) * _BYTES[match[2]])


def parse_time(value: object) -> float:
    """Seconds since the epoch of an RFC 3339 timestamp. Raises ValueError without an offset."""
    try:
        moment = datetime.fromisoformat(str(value).strip().upper())
        if moment.tzinfo is not None:
            return moment.astimezone(UTC).timestamp()
    except (ValueError, OverflowError):
        pass
    raise ValueError(f'"{value}" is not a time with an offset, such as "2027-01-31T18:00:00Z"')


@lru_cache(maxsize=2**13)  # a run's time is written in its intent, its notice and its outcome
def format_time(seconds: float, timespec: str = "seconds") -> str:
    # A file's time can be set to anything, but a datetime ends with the year 9999.
    moment = datetime.fromtimestamp(min(max(seconds, 0), 253402300799), UTC)
    return moment.isoformat(timespec=timespec).replace("+00:00", "Z")


def format_minute(seconds: float) -> str:
    """In UTC, which the text around it must say."""
    return format_time(seconds)[:16].replace("T", " ")


@lru_cache(maxsize=64)
def format_duration(seconds: float) -> str:
    for unit in "dhm":
        if seconds >= _SECONDS[unit]:
            return f"{seconds / _SECONDS[unit]:.1f}".removesuffix(".0") + unit
    return f"{max(seconds, 0):.0f}s"


def exact_duration(seconds: float) -> str:
    """As text that is read back to the same time."""
    for unit in "dhms":
        if seconds % _SECONDS[unit] == 0:
            return f"{seconds // _SECONDS[unit]:.0f}{unit}"
    return f"{seconds:.6f}s"


def format_size(size: float) -> str:
    for unit in ("PB", "TB", "GB", "MB", "kB"):
        if size >= _BYTES[unit.lower()]:
            return f"{size / _BYTES[unit.lower()]:.1f} {unit}"
    return f"{size:.0f} B"


def plural(count: int, noun: str, nouns: str = "") -> str:
    return f"{count:,} {noun if count == 1 else nouns or noun + 's'}"
