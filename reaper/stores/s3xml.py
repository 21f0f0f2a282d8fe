"""S3's two bulk documents, read and written a hundred times faster than botocore does."""

import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any
from urllib.parse import unquote_plus
from xml.etree import ElementTree

from reaper.stores.base import Entries
from reaper.stores.gate import Transient
from reaper.stores.listing import Page

# The order of AWS, MinIO and Ceph. Anything else goes to the real parser.
_CONTENTS = re.compile(
    r"<Contents><Key>([^<]*+)</Key><LastModified>([^<]*+)</LastModified>"
    r"<ETag>(?:&quot;|&#34;|\")([\w-]*+)(?:&quot;|&#34;|\")</ETag>"
    r"(?:<ChecksumAlgorithm>\w*+</ChecksumAlgorithm>|<ChecksumType>\w*+</ChecksumType>)*+"
    r"<Size>(\d++)</Size>"
    r"(?:<Owner>(?:<ID>\w*+</ID>|<DisplayName>[\w .@-]*+</DisplayName>)*+</Owner>"
    r"|<StorageClass>\w*+</StorageClass>)*+</Contents>",
    re.ASCII,
)
_NOT_LITERAL = re.compile(r"[&\x00-\x1f\ufffe\uffff]")


def parse_listing(body: bytes, root: str) -> Page:
    """A ListObjectsV2 reply as a page of keys relative to the folder `root`."""
    try:
        return parse_quickly(body, root) or parse_fully(body, root)
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise Transient(f"the listing is cut off or malformed ({error})") from None


def parse_quickly(body: bytes, root: str) -> Page | None:
    """None unless the reply has exactly the usual shape."""
    text = body.decode()
    start, end = text.find("<Contents>"), text.rfind("</Contents>") + len("</Contents>")
    if start < 0 or end < start:
        return None
    parts = _CONTENTS.split(text[start:end])
    keys = parts[1::5]
    head, tail = text[:start], text[end:]
    if any(parts[::5]) or "<!" in head or "<?" in head[1:] or _NOT_LITERAL.search("".join(keys)):
        return None
    # The empty element shows that the matches were direct children of the result.
    document = _read(f"{head}<Contents/>{tail}".encode())
    if document["Contents"] != [{}]:
        return None
    return _page(document, root, keys, parts[2::5], parts[3::5], parts[4::5])


def parse_fully(body: bytes, root: str) -> Page:
    return from_document(_read(body), root)


def from_document(document: Mapping[str, Any], root: str) -> Page:
    """A page from a reply in botocore's form."""
    rows = document.get("Contents", [])
    return _page(
        document,
        root,
        [row["Key"] for row in rows],
        [str(row["LastModified"]) for row in rows],
        [row.get("ETag", "").strip('"') for row in rows],
        [row["Size"] for row in rows],
    )


def _read(body: bytes) -> dict[str, Any]:
    def fields(element: ElementTree.Element) -> dict[str, str]:
        return {child.tag.rpartition("}")[2]: child.text or "" for child in element}

    tree = ElementTree.fromstring(body)
    if "ListBucket" not in tree.tag:
        raise ValueError(f"it is a {tree.tag:.40} document")
    top = fields(tree)
    return top | {
        "IsTruncated": top["IsTruncated"].strip().lower() != "false",
        "Contents": [fields(row) for row in tree.iterfind("{*}Contents")],
        "CommonPrefixes": [fields(row) for row in tree.iterfind("{*}CommonPrefixes")],
    }


def _page(
    document: Mapping[str, Any],
    root: str,
    keys: list[str],
    stamps: list[str],
    tags: list[str],
    sizes: list[str],
) -> Page:
    token = document["NextContinuationToken"] if document["IsTruncated"] else ""
    if document["IsTruncated"] and not token:
        raise ValueError("it does not say where it goes on")
    seconds = {stamp: datetime.fromisoformat(stamp).timestamp() for stamp in set(stamps)}
    keys = relative(keys, root, document)
    files = Entries(keys, list(map(int, sizes)), list(map(seconds.__getitem__, stamps)), tags)
    if keys != sorted(keys):
        files = Entries.of(files.rows())
    folders = [row["Prefix"] for row in document.get("CommonPrefixes", [])]
    return Page(files, sorted(relative(folders, root, document)), token, keys == files.keys)


def relative(keys: list[str], root: str, document: Mapping[str, Any]) -> list[str]:
    """Keys as a reply spells them, decoded once and made relative to `root`."""
    if document.get("EncodingType") == "url" and ("%" in (text := "".join(keys)) or "+" in text):
        keys = [unquote_plus(key, errors="strict") for key in keys]
    if keys and not (min(keys).startswith(root) and max(keys).startswith(root)):
        raise ValueError("it names keys outside the root")
    cut = len(root)
    return [key[cut:] for key in keys] if cut else keys


def batch_safe(keys: Sequence[str]) -> bool:
    """Whether these keys survive a batch: XML has no control characters, MinIO tidies paths."""
    text = "|".join(keys) + "|"
    return text.isprintable() and not any(odd in text for odd in ("//", "/./", "/.|"))


def delete_request(keys: Sequence[str], root: str) -> bytes:
    text = (root + ("\0" + root).join(keys)).replace("&", "&amp;")
    text = text.replace("<", "&lt;").replace(">", "&gt;")
    objects = text.replace("\0", "</Key></Object><Object><Key>")
    return (
        '<Delete xmlns="http://s3.amazonaws.com/doc/2006-03-01/">'
        f"<Object><Key>{objects}</Key></Object><Quiet>true</Quiet></Delete>"
    ).encode()
