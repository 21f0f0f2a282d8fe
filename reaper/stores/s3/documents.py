"""S3's bulk documents, read and written a hundred times faster than botocore does."""

import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import lru_cache
from html import escape
from typing import Any
from urllib.parse import unquote, unquote_plus
from xml.etree import ElementTree

from reaper.stores.entries import Entries
from reaper.stores.limiter import Transient
from reaper.stores.listing import Page

# A row in the order of AWS, MinIO and Ceph, and the parts of it that servers fill differently.
_ROW = (
    r"<Contents><Key>{root}([^<]*+)</Key><LastModified>([^<]*+)</LastModified>"
    r"<ETag>{quote}([^{stop}]*+){quote}</ETag>{checksum}<Size>([^<]*+)</Size>{rest}</Contents>"
)
_ANY_ROW = re.compile(
    r"<Contents><Key>[^<]*</Key><LastModified>[^<]*</LastModified>"
    r'<ETag>(&quot;|&#34;|")[\w-]*\1</ETag>((?:<(Checksum\w+)>\w*</\3>)*)<Size>\d+</Size>'
    r"((?:<Owner>(?:<(ID|DisplayName)>[\w .@-]*</\5>)*</Owner>|<StorageClass>\w*</StorageClass>)*)"
    r"</Contents>",
    re.ASCII,
)
_DELETE = '<Delete xmlns="http://s3.amazonaws.com/doc/2006-03-01/">{}<Quiet>true</Quiet></Delete>'
_PLAIN = re.compile(r"[\w./-]+", re.ASCII)
_CONTROL = re.compile(rb"&#x([01]?[0-9a-fA-F]);")
_PRIVATE, _STAND_IN = 0xF0000, re.compile(rb"\xf3\xb0\x80[\x80-\x9f]")
_UNPRINTABLE = bytes([*range(32), 127])
_UNTIDY = re.compile(r"/(?:/|\.[/|])")


Columns = list[list[str]]  # keys, times, ETags and sizes


def parse_listing(body: bytes, root: str) -> Page:
    """A ListObjectsV2 reply as a page of keys relative to the folder `root`."""
    try:
        # Where no server spells the root another way, the pattern can leave it out of each key.
        if _PLAIN.fullmatch(root) and (lifted := lift_rows(body, root)):
            return _page(lifted[0], root, "", *lifted[1])
        tree, columns = lift_rows(body) or _read_rows(body)
        return _page(tree, root, root, *columns)
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise Transient(f"the listing is cut off or malformed ({error})") from None


def parse_xml(body: bytes) -> ElementTree.Element:
    """Ceph repeats a prefix or a key with its control characters, which no XML may hold. Private
    characters stand in for them during the parse. Raises ParseError."""
    if not (b"&#x" in body and _CONTROL.search(body)) or _STAND_IN.search(body):
        return ElementTree.fromstring(body)
    spelled = _CONTROL.sub(lambda match: chr(_PRIVATE + int(match[1], 16)).encode(), body)
    tree, back = ElementTree.fromstring(spelled), {_PRIVATE + n: n for n in range(32)}
    for element in tree.iter():
        element.text = element.text and element.text.translate(back)
    return tree


def _read_rows(body: bytes) -> tuple[ElementTree.Element, Columns]:
    tree = parse_xml(body)
    rows = [fields_of(row) for row in tree.iterfind("{*}Contents")]
    keys, stamps, sizes = ([row[name] for row in rows] for name in ("Key", "LastModified", "Size"))
    return tree, [keys, stamps, [row.get("ETag", "").strip('"') for row in rows], sizes]


def lift_rows(body: bytes, root: str = "") -> tuple[ElementTree.Element, Columns] | None:
    """`_read_rows` at a seventh of the cost, if the rows have exactly the usual shape."""
    text = body.decode()
    start = text.find("<Contents>")
    if start < 0 or not text.startswith(f"<Contents><Key>{root}", start):
        return None
    if not (first := _ANY_ROW.match(text, start)):
        return None
    parts = _rows_like(root, first[1], first[2], first[4]).split(text)
    head, *gaps, tail = parts[::5]
    keys, stamps, tags, sizes = columns = [parts[column::5] for column in range(1, 5)]
    taken = "".join([*keys, *set(stamps), *tags, *set(sizes)])
    if any(gaps) or "<!" in head or "<?" in head[1:] or not _is_printable(taken, but=b'&<>"'):
        return None
    # The empty element shows that the matches were direct children of the result.
    tree = parse_xml(f"{head}<Contents/>{tail}".encode())
    return (tree, columns) if [len(row) for row in tree.iterfind("{*}Contents")] == [0] else None


@lru_cache(maxsize=64)
def _rows_like(root: str, quote: str, checksum: str, rest: str) -> re.Pattern[str]:
    """Literal text matches much faster than alternatives, so each server gets its own pattern."""
    optional = f"(?:{re.escape(checksum)})?+" if checksum else ""
    return re.compile(
        _ROW.format(
            root=re.escape(root),
            quote=quote,
            stop=quote[0],
            checksum=optional,
            rest=re.escape(rest),
        )
    )


def _is_printable(text: str, but: bytes = b"") -> bool:
    """Whether it is, and has none of the characters `but`. On ASCII, `isprintable` is slow."""
    if not (text.isascii() or text.isprintable()):
        return False
    data = text.encode()
    return len(data.translate(None, _UNPRINTABLE + but)) == len(data)


def fields_of(element: ElementTree.Element) -> dict[str, str]:
    return {child.tag.rpartition("}")[2]: child.text or "" for child in element}


def _page(
    tree: ElementTree.Element,
    root: str,
    start_of_keys: str,
    keys: list[str],
    stamps: list[str],
    tags: list[str],
    sizes: list[str],
) -> Page:
    if "ListBucket" not in tree.tag:
        raise ValueError(f"it is a {tree.tag:.40} document")
    document = fields_of(tree)
    goes_on = document["IsTruncated"].strip().lower() != "false"
    token = document["NextContinuationToken"] if goes_on else ""
    if goes_on and not token:
        raise ValueError("it does not say where it goes on")
    seconds = {stamp: datetime.fromisoformat(stamp).timestamp() for stamp in set(stamps)}
    keys = relative(keys, start_of_keys, document)
    files = Entries(keys, list(map(int, sizes)), list(map(seconds.__getitem__, stamps)), tags)
    if keys != sorted(keys):
        files = Entries.of(files.rows())
    folders = [fields_of(row)["Prefix"] for row in tree.iterfind("{*}CommonPrefixes")]
    return Page(files, sorted(relative(folders, root, document)), token, keys == files.keys)


def relative(keys: list[str], root: str, document: Mapping[str, Any]) -> list[str]:
    """Keys as a reply spells them, decoded once and made relative to `root`."""
    if document.get("EncodingType") == "url" and ("%" in (text := "".join(keys)) or "+" in text):
        keys = [unquote_plus(key, errors="strict") for key in keys]
    if keys and root and not (min(keys).startswith(root) and max(keys).startswith(root)):
        raise ValueError("it names keys outside the root")
    cut = len(root)
    return [key[cut:] for key in keys] if cut else keys


def readings(key: str) -> list[str]:
    """The keys, in order, that a reply may mean when it is not known whether it encodes them."""
    return sorted({key, unquote(key), unquote_plus(key)})


def batch_safe(keys: Sequence[str]) -> bool:
    """Whether these keys survive a batch: XML has no control characters, MinIO tidies paths."""
    text = "|".join(keys) + "|"
    return _is_printable(text) and not _UNTIDY.search(text)


def delete_request(keys: Sequence[str], root: str) -> bytes:
    text = escape(root + ("\0" + root).join(keys), quote=False)
    objects = text.replace("\0", "</Key></Object><Object><Key>")
    return _DELETE.format(f"<Object><Key>{objects}</Key></Object>").encode()


def delete_versions_request(versions: Sequence[tuple[str, str]]) -> bytes:
    objects = (
        f"<Object><Key>{escape(key)}</Key><VersionId>{escape(version)}</VersionId></Object>"
        for key, version in versions
    )
    return _DELETE.format("".join(objects)).encode()


def parse_deletion(body: bytes) -> list[dict[str, str]]:
    """The errors in a DeleteObjects reply. One without a Key is about the whole request."""
    if not body.strip():
        return []
    try:
        tree = ElementTree.fromstring(body.strip())
    except ElementTree.ParseError as error:
        raise Transient(f"the reply is cut off or malformed ({error})") from None
    errors = [tree] if tree.tag.rpartition("}")[2] == "Error" else tree.findall("{*}Error")
    return [fields_of(error) for error in errors]


def parse_error(body: bytes) -> dict[str, str]:
    """Code, Message and so on; nothing if the body is not S3's, as a gateway's is not."""
    try:
        return fields_of(ElementTree.fromstring(body.strip()))
    except (ElementTree.ParseError, ValueError, LookupError):
        return {}
