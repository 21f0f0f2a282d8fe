"""A simulated S3 bucket on loopback: cloud-like latency, aged objects, faults, request counts.

MinIO on a small machine is itself the bottleneck and cannot back-date an object. This store
costs little CPU, so a timing against it measures the client. It checks no signatures: it is a
yardstick for speed and faults, not evidence that a client works on S3.

    python -m tests.support.simstore PORT

It needs only the standard library. The one bucket is named "scratch"; simulator.py has the knobs.
"""

import asyncio
import hashlib
import re
import sys
import time
from dataclasses import dataclass, field
from email.utils import formatdate
from html import escape
from urllib.parse import quote, quote_plus, unquote
from xml.etree import ElementTree

from tests.support.simulator import BUCKET, Blob, Knobs, Reply, Request, Simulator, download, hits

XMLNS = 'xmlns="http://s3.amazonaws.com/doc/2006-03-01/"'


def xml(tag: str, inner: str, status: int = 200) -> Reply:
    root = tag if tag == "Error" else f"{tag} {XMLNS}"
    text = f'<?xml version="1.0" encoding="UTF-8"?>\n<{root}>{inner}</{tag}>'
    return status, {"Content-Type": "application/xml"}, text.encode()


def error(status: int, code: str) -> Reply:
    return xml("Error", f"<Code>{code}</Code><Message>{code}</Message>", status)


def stamp_of(age: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S.000Z", time.gmtime(time.time() - age))


def keys_of_batch(text: str) -> list[str]:
    """Nothing if the XML is invalid. Only batches with awkward keys pay for a real parser."""
    if "&" not in text and text.isprintable():
        return re.findall(r"<Key>([^<]*)</Key>", text)
    try:
        return [key.text or "" for key in ElementTree.fromstring(text).iterfind(".//{*}Key")]
    except ElementTree.ParseError:
        return []


@dataclass
class S3Knobs(Knobs):
    uploads: list[str] = field(default_factory=list)  # keys whose upload is unfinished
    upload_age: float = 60  # how many seconds ago they began
    part_ages: list[float] = field(default_factory=list)  # the same for each of their parts
    upload_spelling: str = "quote"  # how a listing spells them: quote, quote_plus or escape
    upload_encoding_stated: bool = True  # whether that listing says EncodingType


class SimulatedS3(Simulator):
    knob_type = S3Knobs

    def make_blob(self, body: bytes, age: float = 0, size: int | None = None) -> Blob:
        mtime = time.time() - age
        size = len(body) if size is None else size
        etag = hashlib.md5(body).hexdigest()
        stamp = stamp_of(age)
        listed = (
            f"</Key><LastModified>{stamp}</LastModified><ETag>&quot;{etag}&quot;</ETag>"
            f"<Size>{size}</Size><StorageClass>STANDARD</StorageClass></Contents>"
        )
        return Blob(body, size, mtime, f'"{etag}"', listed)

    def slow_down(self) -> Reply:
        return error(503, "SlowDown")

    def list_objects(self, query: dict[str, str]) -> tuple[str, Reply, float]:
        prefix, token = query.get("prefix", ""), query.get("continuation-token")
        if hits(self.knobs.deny_list, prefix):
            return "list", error(403, "AccessDenied"), 0
        after = query.get("start-after")
        start = bytes.fromhex(token).decode() if token else after + "\0" if after else "\0"
        limit = min(int(query.get("max-keys", 1000)), self.knobs.page_size)
        if self.knobs.empty_pages and not token:
            keys, folders, following = [], [], start
        else:
            delimiter = query.get("delimiter", "")
            keys, folders, following = self.page(prefix, delimiter, start, limit, self.blobs)
        as_url = query.get("encoding-type") == "url"
        encode = quote if as_url else escape
        plain = re.fullmatch(r"[\w./-]*", "".join(keys), re.ASCII)
        entries = len(keys) + len(folders)
        parts = [
            f"<Name>{BUCKET}</Name><Prefix>{encode(prefix)}</Prefix><KeyCount>{entries}</KeyCount>"
            f"<MaxKeys>{limit}</MaxKeys><IsTruncated>{str(bool(following)).lower()}</IsTruncated>",
            "<EncodingType>url</EncodingType>" * as_url,
            f"<NextContinuationToken>{following.encode().hex()}</NextContinuationToken>"
            * bool(following),
            *(f"<Contents><Key>{k if plain else encode(k)}{self.blobs[k].listed}" for k in keys),
            *(f"<CommonPrefixes><Prefix>{encode(f)}</Prefix></CommonPrefixes>" for f in folders),
        ]
        self.counts["keys_listed"] += len(keys)
        reply = xml("ListBucketResult", "".join(parts))
        return "list", reply, self.knobs.list_latency * entries / 1000

    def list_uploads(self, query: dict[str, str]) -> Reply:
        spell = {f.__name__: f for f in (quote, quote_plus, escape)}[self.knobs.upload_spelling]
        begun = stamp_of(self.knobs.upload_age)
        prefix, after = query.get("prefix", ""), query.get("key-marker", "")
        keys = sorted(k for k in self.knobs.uploads if k.startswith(prefix) and k > after)
        page = keys[: self.knobs.page_size]
        parts = [
            f"<IsTruncated>{str(page != keys).lower()}</IsTruncated>",
            f"<NextKeyMarker>{spell(page[-1])}</NextKeyMarker>" if page else "",
            "<EncodingType>url</EncodingType>" * self.knobs.upload_encoding_stated,
            *(
                f"<Upload><Key>{spell(key)}</Key><UploadId>{key.encode().hex()}</UploadId>"
                f"<Initiated>{begun}</Initiated></Upload>"
                for key in page
            ),
        ]
        return xml("ListMultipartUploadsResult", "".join(parts))

    def on_upload(self, key: str, request: Request) -> Reply:
        """Aborts it, or lists its parts."""
        if key not in self.knobs.uploads or request.query["uploadId"] != key.encode().hex():
            return error(404, "NoSuchUpload")
        if request.method == "DELETE":
            self.knobs.uploads.remove(key)
            return 204, {}, b""
        after = int(request.query.get("part-number-marker", 0))
        ages = self.knobs.part_ages[after : (last := after + self.knobs.page_size)]
        parts = [
            f"<IsTruncated>{str(last < len(self.knobs.part_ages)).lower()}</IsTruncated>",
            f"<NextPartNumberMarker>{last}</NextPartNumberMarker>",
            *(f"<Part><LastModified>{stamp_of(age)}</LastModified></Part>" for age in ages),
        ]
        return xml("ListPartsResult", "".join(parts))

    def delete_objects(self, text: str) -> tuple[str, Reply, float]:
        keys = keys_of_batch(text)
        if not 0 < len(keys) <= 1000:
            return "delete_batch", error(400, "MalformedXML"), 0
        if not self.admit_deletes(keys):
            return "slow_down", self.slow_down(), 0
        quiet = "<Quiet>true" in text
        denied = self.knobs.deny_delete
        parts = []
        for key in keys:
            if denied and hits(denied, key):
                parts.append(
                    f"<Error><Key>{escape(key)}</Key><Code>AccessDenied</Code>"
                    "<Message>Access Denied</Message></Error>"
                )
                continue
            self.blobs.pop(key, None)
            if not quiet:
                parts.append(f"<Deleted><Key>{escape(key)}</Key></Deleted>")
        reply = xml("DeleteResult", "".join(parts))
        return "delete_batch", reply, self.knobs.delete_latency * len(keys) / 1000

    def on_object(self, key: str, request: Request) -> Reply:
        blob = self.blobs.get(key)
        if request.method in ("PUT", "DELETE"):
            exists = request.headers.get("if-none-match") == "*" and blob
            wanted = request.headers.get("if-match")
            if exists or (wanted and (not blob or wanted.strip('"') != blob.version.strip('"'))):
                return error(412, "PreconditionFailed")
        if request.method == "PUT":
            self.put(key, blob := self.make_blob(request.body))
            return 200, {"ETag": blob.version}, b""
        if request.method == "DELETE":
            if hits(self.knobs.deny_delete, key):
                return error(403, "AccessDenied")
            self.remove(key)
            return 204, {}, b""
        if request.method == "POST":
            return error(501, "NotImplemented")
        if hits(self.knobs.fail_get, key):
            return error(500, "InternalError")
        if blob is None:
            return error(404, "NoSuchKey")
        meta = {"ETag": blob.version, "Last-Modified": formatdate(blob.mtime, usegmt=True)}
        reply = download(blob, request, meta)
        return error(416, "InvalidRange") if reply[0] == 416 else reply

    def route(self, request: Request) -> tuple[str, Reply, float]:
        bucket, _, key = unquote(request.path)[1:].partition("/")
        query = request.query
        if bucket != BUCKET:
            return "other", error(404, "NoSuchBucket"), 0
        if "uploadId" in query:
            return f"{request.method.lower()}_upload", self.on_upload(key, request), 0
        if key:
            if request.method == "DELETE" and not self.admit_deletes([key]):
                return "slow_down", self.slow_down(), 0
            return request.method.lower(), self.on_object(key, request), 0
        if "delete" in query:
            return self.delete_objects(request.body.decode())
        if "list-type" in query:
            return self.list_objects(query)
        if "uploads" in query:
            reply = self.list_uploads(query)
        elif "versioning" in query:
            reply = xml("VersioningConfiguration", "")
        elif "location" in query or request.method == "HEAD":
            reply = xml("LocationConstraint", "")
        else:
            reply = error(501, "NotImplemented")
        return "other", reply, 0


if __name__ == "__main__":
    asyncio.run(SimulatedS3().listen(int(sys.argv[1])))
