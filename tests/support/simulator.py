"""What the simulated S3 and GCS buckets share: an HTTP loop, a key index and control verbs.

Control, by POST of JSON to /_sim/<verb>:
    fill   {"objects": [[key, age_seconds, body_text], ...],
            "runs": [[prefix, age_seconds, object_count], ...]}
    remove {"key": key}
    set    any field of the store's knobs
    secure {"port": port, "pem": path of a key and its certificate}: serve TLS there too
    reset  empty the bucket, the counts and the knobs
    stats  request counts since the last call, and the number of objects left
    keys   every key left
    dump   {key: body_text} of every object left

Bytes that are not UTF-8 travel in body_text as surrogate escapes. Control requests are not counted,
and no knob affects them.
"""

import asyncio
import json
import re
import ssl
import time
from bisect import bisect_left
from collections import Counter
from collections.abc import Container, Iterable
from dataclasses import dataclass, replace
from email.utils import formatdate
from urllib.parse import parse_qsl

BUCKET = "scratch"
CHUNK_BYTES = 1_000_000
Reply = tuple[int, dict[str, str], bytes]


@dataclass
class Knobs:
    latency: float = 0.0  # seconds added to every request
    list_latency: float = 0.0  # further seconds for a full page of 1,000 entries
    delete_latency: float = 0.0  # further seconds for each 1,000 keys deleted in batches
    slow_down_every: int = 0  # every Nth request gets 503
    deletes_per_second: float = 0  # faster deletes under one prefix get 503
    prefix_depth: int = 1  # how many folders deep such a prefix is
    page_size: int = 1000  # the most entries in a page
    empty_pages: bool = False  # every listing opens with an empty, truncated page
    deny_delete: str = ""  # regex: deletes of these keys are denied, inside a batch's 200 too
    deny_list: str = ""  # regex: listings of these prefixes get 403
    fail_get: str = ""  # regex: reads of these keys get 500


@dataclass(frozen=True, slots=True)
class Blob:
    body: bytes  # shorter than `size` for the chunks of a filled run
    size: int
    mtime: float
    version: str  # the ETag or generation
    listed: str  # its part of a listing, rendered once


@dataclass(slots=True)
class Request:
    method: str
    path: str  # still percent-encoded
    query: dict[str, str]
    headers: dict[str, str]
    body: bytes

    @classmethod
    def of(cls, method: str, target: str, headers: dict[str, str], body: bytes) -> "Request":
        path, _, query = target.partition("?")
        return cls(method, path, dict(parse_qsl(query, keep_blank_values=True)), headers, body)


def hits(pattern: str, text: str) -> bool:
    return bool(pattern and re.search(pattern, text))


def download(blob: Blob, request: Request, meta: dict[str, str]) -> Reply:
    """The blob or the range of it that was asked for. Status 416 has no body."""
    content = blob.body.ljust(blob.size)
    span = re.fullmatch(r"bytes=(\d*)-(\d*)", request.headers.get("range", ""))
    if not span:
        return 200, meta, content
    if span[1]:
        first, last = int(span[1]), min(int(span[2] or blob.size), blob.size - 1)
    else:
        first, last = max(blob.size - int(span[2]), 0), blob.size - 1
    if first >= blob.size:
        return 416, {}, b""
    meta = {**meta, "Content-Range": f"bytes {first}-{last}/{blob.size}"}
    return 206, meta, content[first : last + 1]


class Simulator:
    knob_type = Knobs

    def __init__(self) -> None:
        self.reset()

    def make_blob(self, body: bytes, age: float = 0, size: int | None = None) -> Blob:
        raise NotImplementedError

    def route(self, request: Request) -> tuple[str, Reply, float]:
        """The name to count the request under, the reply, and the seconds that its work takes."""
        raise NotImplementedError

    def slow_down(self) -> Reply:
        raise NotImplementedError

    def reset(self) -> None:
        self.blobs: dict[str, Blob] = {}
        self.order: list[str] = []  # sorted; deleted keys linger and are skipped
        self.counts: Counter[str] = Counter()
        self.knobs = self.knob_type()
        self.served = self.skipped = 0
        self.allowance: dict[tuple, tuple[float, float]] = {}  # prefix: tokens, and when

    def put(self, key: str, blob: Blob) -> None:
        at = bisect_left(self.order, key)
        if self.order[at : at + 1] != [key]:
            self.order.insert(at, key)
        self.blobs[key] = blob

    def put_many(self, blobs: dict[str, Blob]) -> None:
        self.order = sorted(dict.fromkeys([*self.order, *blobs]))
        self.blobs.update(blobs)

    def fill(self, objects: Iterable = (), runs: Iterable = ()) -> None:
        blobs = {
            key: self.make_blob(text.encode(errors="surrogateescape"), age)
            for key, age, text in objects
        }
        for prefix, age, count in runs:
            chunk = self.make_blob(b"", age, CHUNK_BYTES)
            per_array = max(count // 4, 1)
            for n in range(count):
                array, cell = divmod(n, per_array)
                blobs[f"{prefix}/array-{array:03}/c/{cell // 100}/{cell % 100}"] = chunk
        if len(blobs) == 1:
            self.put(*blobs.popitem())
        else:
            self.put_many(blobs)

    def remove(self, key: str) -> None:
        self.blobs.pop(key, None)

    def control(self, verb: str, spec: dict) -> object:
        match verb:
            case "reset":
                self.reset()
            case "set":
                self.knobs = replace(self.knobs, **spec)
            case "fill":
                self.fill(**spec)
            case "remove":
                self.remove(spec["key"])
            case "secure":
                tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
                tls.load_cert_chain(spec["pem"])
                self.secure = asyncio.create_task(self.listen(spec["port"], tls))
            case "keys":
                return sorted(self.blobs)
            case "dump":
                return {
                    key: blob.body.decode(errors="surrogateescape")
                    for key, blob in self.blobs.items()
                }
            case "stats":
                counts, self.counts = self.counts, Counter()
                return {**counts, "objects_left": len(self.blobs)}
            case _:
                raise TypeError(f"unknown verb {verb!r}")
        return {}

    def page(
        self, prefix: str, delimiter: str, start: str, limit: int, present: Container[str]
    ) -> tuple[list[str], list[str], str]:
        """Keys and folders from `start` on, and where the next page starts ("" at the end)."""
        keys: list[str] = []
        folders: list[str] = []
        order = self.order
        if present is self.blobs and self.skipped > len(order):  # cheaper than skipping them again
            order = self.order = [key for key in order if key in present]
            self.skipped = 0
        at = bisect_left(order, max(prefix, start))
        while at < len(order) and (key := order[at]).startswith(prefix):
            at += 1
            if key not in present:
                self.skipped += 1
                continue
            if len(keys) + len(folders) >= limit:
                return keys, folders, key
            cut = key.find(delimiter, len(prefix)) if delimiter else -1
            if cut < 0:
                keys.append(key)
            else:
                folders.append(key[: cut + 1])
                at = bisect_left(order, key[: cut + 1] + "\U0010ffff", at)
        return keys, folders, ""

    def admit_deletes(self, keys: Iterable[str]) -> bool:
        """Charge all the keys to their prefixes' token buckets, or none.

        A bucket holds one second's worth. A full one admits even a larger batch and goes into
        debt, or a rate below the batch size would refuse that batch for ever.
        """
        rate = self.knobs.deletes_per_second
        if not rate:
            return True
        now = time.monotonic()
        depth, charged = self.knobs.prefix_depth, {}
        for prefix, count in Counter(tuple(key.split("/")[:depth]) for key in keys).items():
            tokens, then = self.allowance.get(prefix, (rate, now))
            tokens = min(rate, tokens + (now - then) * rate)
            if tokens < min(count, rate):
                return False
            charged[prefix] = tokens - count, now
        self.allowance.update(charged)
        return True

    def answer(self, request: Request) -> tuple[Reply, float]:
        """The reply, and the seconds to wait before sending it."""
        if request.path.startswith("/_sim/"):
            try:
                result = self.control(request.path[6:], json.loads(request.body or "{}"))
            except TypeError as mistake:
                return (400, {}, str(mistake).encode()), 0
            return (200, {}, json.dumps(result).encode()), 0
        self.served += 1
        self.counts["requests"] += 1
        if self.knobs.slow_down_every and self.served % self.knobs.slow_down_every == 0:
            kind, reply, work = "slow_down", self.slow_down(), 0.0
        else:
            kind, reply, work = self.route(request)
        self.counts[kind] += 1
        return reply, self.knobs.latency + work

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while True:
                first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().split("\r\n")
                method, target, _ = first.split(" ")
                pairs = (line.partition(":") for line in lines if line)
                headers = {name.lower(): value.strip() for name, _, value in pairs}
                if headers.get("expect", "").lower() == "100-continue":
                    writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
                body = await reader.readexactly(int(headers.get("content-length", 0)))
                (status, meta, content), wait = self.answer(
                    Request.of(method, target, headers, body)
                )
                await asyncio.sleep(wait)
                meta = {**meta, "Date": formatdate(usegmt=True), "Content-Length": len(content)}
                head = "".join(f"{name}: {value}\r\n" for name, value in meta.items())
                writer.write(f"HTTP/1.1 {status} -\r\n{head}\r\n".encode())
                if method != "HEAD":
                    writer.write(content)
                await writer.drain()
        except (asyncio.IncompleteReadError, ConnectionError):
            pass
        finally:
            writer.close()

    async def listen(self, port: int, tls: ssl.SSLContext | None = None) -> None:
        server = await asyncio.start_server(self.serve, "127.0.0.1", port, backlog=2048, ssl=tls)
        await server.serve_forever()
