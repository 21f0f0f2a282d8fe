"""Which versions a bucket keeps, which delete markers lie on each, and how one is copied back."""

import math
import re
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from itertools import groupby
from typing import Any, NamedTuple
from xml.etree import ElementTree

from reaper.errors import StoreError
from reaper.stores.entries import Entry
from reaper.stores.limiter import Transient
from reaper.stores.parts import UndeleteTerms, Version
from reaper.stores.s3.documents import fields_of, parse_xml, relative
from reaper.util.tasks import each

PART_BYTES = 256 * 2**20  # of a copy, so that each request is answered in time
MOST_PARTS = 10_000
# What an object has besides its data, as botocore names it.
_PROPERTIES = (
    *("Metadata", "ContentType", "ContentEncoding", "ContentLanguage", "ContentDisposition"),
    *("CacheControl", "StorageClass", "ServerSideEncryption", "SSEKMSKeyId"),
)


class Row(NamedTuple):
    entry: Entry
    id: str
    is_latest: bool
    is_marker: bool


def parse_terms(body: bytes) -> UndeleteTerms:
    """A GetBucketVersioning reply. With versioning suspended, a delete destroys what is new."""
    try:
        tree = ElementTree.fromstring(body)
    except ElementTree.ParseError as error:
        raise Transient(f"the reply is cut off or malformed ({error})") from None
    fields = fields_of(tree)
    if fields.get("Status") != "Enabled":
        return UndeleteTerms(0)
    if fields.get("MfaDelete") == "Enabled":
        return UndeleteTerms(math.inf, "MFA Delete lets no restore remove a delete marker")
    # MinIO's, in which * and ? also stand for a slash.
    prefixes = [fields_of(e).get("Prefix", "") for e in tree if e.tag.endswith("ExcludedPrefixes")]
    pattern = "|".join(map(re.escape, prefixes)).replace(r"\*", ".*").replace(r"\?", ".?")
    return UndeleteTerms(math.inf, excluded=re.compile(pattern, re.DOTALL) if prefixes else None)


def parse_page(body: bytes, root: str) -> tuple[list[Row], dict[str, str]]:
    """A ListObjectVersions reply, and the query terms of the next page if there is one."""
    try:
        tree = parse_xml(body)
        document = fields_of(tree)
        found = [(fields_of(e), e.tag.endswith("DeleteMarker")) for e in tree if len(e)]
        found = [(row, is_marker) for row, is_marker in found if "VersionId" in row]
        keys = relative([row["Key"] for row, _ in found], root, document)
        rows = [
            Row(_entry(key, row), row["VersionId"], row["IsLatest"] == "true", is_marker)
            for key, (row, is_marker) in zip(keys, found, strict=True)
        ]
        if document["IsTruncated"].strip().lower() == "false":
            return rows, {}
        following = {
            "key-marker": relative([document["NextKeyMarker"]], "", document)[0],
            "version-id-marker": document.get("NextVersionIdMarker", ""),
        }
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise Transient(f"the listing is cut off or malformed ({error})") from None
    return rows, {name: value for name, value in following.items() if value}


def _entry(key: str, row: dict[str, str]) -> Entry:
    time = datetime.fromisoformat(row["LastModified"]).timestamp()
    return Entry(key, int(row.get("Size") or 0), time, row.get("ETag", "").strip('"'))


def stack(rows: Iterable[Row]) -> Iterator[Version]:
    """Some servers list the markers apart. Among equal times the server's order holds."""
    ordered = sorted(rows, key=lambda row: (row.entry.key, not row.is_latest, -row.entry.time))
    for _, group in groupby(ordered, lambda row: row.entry.key):
        history = list(group)
        if history[1:] and history[1].is_latest:
            # SeaweedFS goes on calling an object from before versioning the latest.
            history.sort(key=lambda row: row.id == "null")
        markers: list[str] = []
        above: Entry | None = None
        buried = False
        for row in history:
            if row.is_marker:
                markers.append(row.id)
            else:
                yield Version(row.entry, row.id, above and above.time, tuple(markers), buried)
                markers, buried = [], True
            above = row.entry
        if markers and above:
            yield Version(above, "", above.time, tuple(markers), buried=True)


async def copy_version(
    call: Callable[..., Awaitable[dict[str, Any]]], source: dict[str, str], key: str
) -> None:
    """Make a copy of an old version the current one of `key`. `call` is that of the store."""
    head = await call("head_object", Key=source["Key"], VersionId=source["VersionId"])
    properties = {name: head[name] for name in _PROPERTIES if name in head}
    size = head["ContentLength"]
    if size <= PART_BYTES:
        # SeaweedFS copies a key to itself only if told to replace its properties.
        properties["MetadataDirective"] = "REPLACE"
        await call("copy_object", Key=key, CopySource=source, **properties)
        return
    begun = await call("create_multipart_upload", Key=key, **properties)
    upload = {"Key": key, "UploadId": begun["UploadId"]}
    step = max(PART_BYTES, math.ceil(size / MOST_PARTS))

    async def copy_part(start: int) -> dict[str, Any]:
        number, span = start // step + 1, f"bytes={start}-{min(start + step, size) - 1}"
        reply = await call(
            "upload_part_copy", **upload, PartNumber=number, CopySource=source, CopySourceRange=span
        )
        return {"PartNumber": number, "ETag": reply["CopyPartResult"]["ETag"]}

    try:
        parts = await each(copy_part, range(0, size, step), 8)
        await call("complete_multipart_upload", **upload, MultipartUpload={"Parts": parts})
    except StoreError:
        with suppress(StoreError):
            await call("abort_multipart_upload", **upload)
        raise
