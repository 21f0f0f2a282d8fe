"""A simulated GCS bucket on loopback, for what gcp-storage-emulator lacks.

That is paging, key ranges, versions, soft delete, folders, preconditions, latency and failures
inside a batch.
It follows the JSON API's documentation and checks no credentials, so it is not evidence that a
client works on GCS.

    python -m tests.support.fakegcs PORT

It needs only the standard library. The one bucket is named "scratch". Besides the control verbs of
simulator.py it has `versions` ([key, generation] of noncurrent objects) and `folders`.
"""

import asyncio
import gzip
import json
import re
import sys
import time
from collections import ChainMap
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from http import HTTPStatus
from urllib.parse import unquote, urlsplit

from tests.support.simulator import BUCKET, Blob, Knobs, Reply, Request, Simulator, download, hits

BATCH_LIMIT = 100
NO_CONTENT: Reply = (204, {}, b"")
PATH = re.compile(r"(?:/download|/upload)?/storage/v1/b/([^/]+)/?([^/]*)/?(.*)")


@dataclass
class GcsKnobs(Knobs):
    busy_delete: str = ""  # regex: deletes of these keys get 503
    busy_delete_every: int = 0  # every Nth delete, in a batch or not, gets 503
    deny_bucket: bool = False  # reading the bucket's settings gets 403
    versioning: bool = False
    soft_delete_seconds: int = 0
    retained: bool = False  # a retention policy: set it after filling, and new objects cannot go
    reclassed: bool = False  # objects filled from now on have just changed their storage class
    skips: bool = False  # a listing leaves out the two keys from its start key on
    lifecycle: list[dict] = field(default_factory=list)  # rules, as the API spells them
    hierarchical: bool = False  # folders outlive their objects; set it before filling
    managed: list[str] = field(default_factory=list)  # the folders that have an IAM policy
    deny_managed: bool = False  # listing those gets 403
    gzip_encoded: str = ""  # regex: these objects have `Content-Encoding: gzip`


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")[:-6] + "Z"


def document(content: str | dict, status: int = 200) -> Reply:
    text = content if isinstance(content, str) else json.dumps(content)
    return status, {"Content-Type": "application/json; charset=UTF-8"}, text.encode()


def error(status: int, reason: str, message: str = "") -> Reply:
    message = message or HTTPStatus(status).phrase
    errors = [{"domain": "global", "reason": reason, "message": message}]
    return document({"error": {"code": status, "message": message, "errors": errors}}, status)


def resource(key: str, blob: Blob) -> str:
    return f'{{"name":{json.dumps(key)},{blob.listed}}}'


def parts_of(request: Request) -> list[tuple[str, bytes]]:
    """Headers and content of each part of a multipart body. gcsfs ends lines with a bare LF."""
    boundary = request.headers["content-type"].partition("boundary=")[2].strip('"').encode()
    parts = []
    for part in request.body.split(b"--" + boundary)[1:-1]:
        newline = b"\r\n" if part.startswith(b"\r\n") else b"\n"
        head, _, content = part.partition(newline * 2)
        parts.append((head.decode(), content.removesuffix(newline)))
    return parts


class SimulatedGcs(Simulator):
    knob_type = GcsKnobs

    def reset(self) -> None:
        super().reset()
        self.noncurrent: dict[str, list[Blob]] = {}
        self.soft: dict[str, list[Blob]] = {}
        self.folders: set[str] = set()
        self.uploads: list[tuple[str, dict[str, str], bytearray]] = []
        self.generation = time.time_ns() // 1000
        self.deletes = 0

    def control(self, verb: str, spec: dict) -> object:
        if verb == "versions":
            return sorted([key, b.version] for key, old in self.noncurrent.items() for b in old)
        if verb == "folders":
            return sorted(self.folders)
        return super().control(verb, spec)

    def make_blob(self, body: bytes, age: float = 0, size: int | None = None) -> Blob:
        self.generation += 1
        mtime = time.time() - age
        size = len(body) if size is None else size
        stamp = timestamp(mtime)
        updated = timestamp(time.time()) if self.knobs.reclassed else stamp
        listed = (
            f'"kind":"storage#object","bucket":"{BUCKET}","generation":"{self.generation}",'
            f'"size":"{size}","timeCreated":"{stamp}","updated":"{updated}"'
        )
        if self.knobs.retained:
            listed += f',"retentionExpirationTime":"{timestamp(mtime + 86400)}"'
        return Blob(body, size, mtime, str(self.generation), listed)

    def slow_down(self) -> Reply:
        return error(503, "backendError")

    def put(self, key: str, blob: Blob) -> None:
        self.remove(key)
        super().put(key, blob)
        if self.knobs.hierarchical:
            self.folders.update(key[: slash.end()] for slash in re.finditer("/", key))

    def put_many(self, blobs: dict[str, Blob]) -> None:
        if self.knobs.versioning or self.knobs.hierarchical:
            for key, blob in blobs.items():
                self.put(key, blob)
        else:
            super().put_many(blobs)

    def remove(self, key: str) -> None:
        blob = self.blobs.pop(key, None)
        if blob and self.knobs.versioning:
            listed = f'{blob.listed},"timeDeleted":"{timestamp(time.time())}"'
            self.noncurrent.setdefault(key, []).append(replace(blob, listed=listed))
        elif blob:
            self.soft_delete(key, blob)

    def soft_delete(self, key: str, blob: Blob) -> None:
        if self.knobs.soft_delete_seconds:
            listed = f'{blob.listed},"softDeleteTime":"{timestamp(time.time())}"'
            self.soft.setdefault(key, []).append(replace(blob, listed=listed))

    def bring_back(self, name: str, request: Request) -> Reply:
        """objects.restore, and objects.rewrite within the bucket, which takes two calls."""
        query = request.query
        source, is_rewrite, key = name.partition(f"/rewriteTo/b/{BUCKET}/o/")
        if is_rewrite:
            blob = self.find(source, {"generation": query.get("sourceGeneration", "")})
        else:
            key = name.removesuffix("/restore")
            blob = next(
                (b for b in self.soft.get(key, []) if b.version == query["generation"]), None
            )
        if blob is None:
            return error(404, "notFound")
        if self.precondition_fails(self.blobs.get(key), query):
            return error(412, "conditionNotMet")
        if is_rewrite and "rewriteToken" not in query:
            return document({"done": False, "rewriteToken": "more"})
        self.put(key, copy := self.make_blob(blob.body, size=blob.size))
        made = resource(key, copy)
        return document(f'{{"done":true,"resource":{made}}}' if is_rewrite else made)

    def page(self, *arguments):
        if self.noncurrent or self.soft:
            self.skipped = 0  # so that the order keeps the keys of deleted objects
        return super().page(*arguments)

    def versions(self, key: str) -> list[Blob]:
        live = self.blobs.get(key)
        return self.noncurrent.get(key, []) + ([live] if live else [])

    def find(self, key: str, query: dict[str, str]) -> Blob | None:
        if generation := query.get("generation"):
            return next((blob for blob in self.versions(key) if blob.version == generation), None)
        return self.blobs.get(key)

    def precondition_fails(self, blob: Blob | None, query: dict[str, str]) -> bool:
        wanted = query.get("ifGenerationMatch")
        return wanted is not None and wanted != (blob.version if blob else "0")

    def list_objects(self, query: dict[str, str]) -> tuple[str, Reply, float]:
        """A page holds `maxResults` names, with all the versions of each."""
        prefix, token = query.get("prefix", ""), query.get("pageToken")
        if hits(self.knobs.deny_list, prefix):
            return "list", error(403, "forbidden"), 0
        start = bytes.fromhex(token).decode() if token else query.get("startOffset") or "\0"
        if self.knobs.skips and "startOffset" in query and not token:
            start = self.page(prefix, "", start, 2, self.blobs)[2] or "\U0010ffff"
        end, delimiter = query.get("endOffset"), query.get("delimiter", "")
        limit = min(int(query.get("maxResults", 1000)), self.knobs.page_size)
        with_versions = query.get("versions", "").lower() == "true"
        present = ChainMap(self.blobs, self.noncurrent) if with_versions else self.blobs
        if soft := query.get("softDeleted", "").lower() == "true":
            if with_versions or not self.knobs.soft_delete_seconds:
                return "list", error(400, "invalid"), 0
            present = self.soft
        if self.knobs.empty_pages and not token:
            keys, folders, following = [], [], start
        else:
            keys, folders, following = self.page(prefix, delimiter, start, limit, present)
            if delimiter and query.get("includeFoldersAsPrefixes", "").lower() == "true":
                folders = sorted({*folders, *self.subfolders(prefix, start, following)})
        if end:
            keys, folders = [k for k in keys if k < end], [f for f in folders if f < end]
            following = following if following < end else ""
        if soft:
            items = [resource(key, blob) for key in keys for blob in self.soft[key]]
        elif with_versions:
            items = [resource(key, blob) for key in keys for blob in self.versions(key)]
        else:
            items = [resource(key, self.blobs[key]) for key in keys]
        fields = [
            '"kind":"storage#objects"',
            f',"nextPageToken":"{following.encode().hex()}"' * bool(following),
            f',"prefixes":{json.dumps(folders)}' * bool(folders),
            f',"items":[{",".join(items)}]' * bool(items),
        ]
        self.counts["keys_listed"] += len(items)
        work = self.knobs.list_latency * (len(items) + len(folders)) / 1000
        return "list", document(f"{{{''.join(fields)}}}"), work

    def subfolders(self, prefix: str, start: str, following: str) -> list[str]:
        """Folders directly below `prefix` that belong on the page from `start` to `following`."""
        return [
            name
            for name in self.folders
            if name.startswith(prefix)
            and name.count("/", len(prefix)) == 1
            and name >= start
            and (not following or (name < following and not following.startswith(name)))
        ]

    def get(self, key: str, request: Request) -> Reply:
        if hits(self.knobs.fail_get, key):
            return error(500, "internalError")
        blob = self.find(key, request.query)
        if blob is None:
            return error(404, "notFound", f"No such object: {BUCKET}/{key}")
        if request.query.get("alt") != "media":
            return document(resource(key, blob))
        meta = {"x-goog-generation": blob.version}
        if hits(self.knobs.gzip_encoded, key):
            if "gzip" not in request.headers.get("accept-encoding", ""):
                return 200, meta, gzip.decompress(blob.body)
            meta["Content-Encoding"] = "gzip"
        reply = download(blob, request, meta)
        if reply[0] == 416:
            return error(416, "requestedRangeNotSatisfiable", "Request range not satisfiable")
        return reply

    def delete(self, key: str, query: dict[str, str]) -> Reply:
        knobs = self.knobs
        self.deletes += 1
        unlucky = knobs.busy_delete_every and self.deletes % knobs.busy_delete_every == 0
        if unlucky or hits(knobs.busy_delete, key) or not self.admit_deletes([key]):
            self.counts["deletes_refused"] += 1
            return self.slow_down()
        if hits(knobs.deny_delete, key):
            return error(403, "forbidden")
        blob = self.find(key, query)
        if blob is None:
            return error(404, "notFound", f"No such object: {BUCKET}/{key}")
        if "retentionExpirationTime" in blob.listed:
            return error(403, "retentionPolicyNotMet")
        if self.precondition_fails(blob, query):
            return error(412, "conditionNotMet")
        if not query.get("generation"):
            self.remove(key)
        elif blob is self.blobs.get(key):
            self.soft_delete(key, self.blobs.pop(key))
        else:
            self.soft_delete(key, blob)
            self.noncurrent[key].remove(blob)
            if not self.noncurrent[key]:
                del self.noncurrent[key]
        return NO_CONTENT

    def create(self, key: str, query: dict[str, str], content: bytes) -> Reply:
        if self.precondition_fails(self.blobs.get(key), query):
            return error(412, "conditionNotMet")
        if key in self.blobs and "retentionExpirationTime" in self.blobs[key].listed:
            return error(403, "retentionPolicyNotMet")
        self.put(key, blob := self.make_blob(content))
        return document(resource(key, blob))

    def upload(self, request: Request) -> Reply:
        query = request.query
        if "upload_id" in query:
            key, query, received = self.uploads[int(query["upload_id"])]
            received += request.body
            if request.headers.get("content-range", "").endswith("/*"):
                return 308, {"Range": f"bytes=0-{len(received) - 1}"}, b""
            return self.create(key, query, bytes(received))
        if query.get("uploadType") == "resumable":
            url = f"http://{request.headers['host']}{request.path}?upload_id={len(self.uploads)}"
            key = query.get("name") or json.loads(request.body)["name"]
            self.uploads.append((key, query, bytearray()))
            return 200, {"Location": url}, b""
        if query.get("uploadType") == "multipart":
            (_, metadata), (_, content) = parts_of(request)
            return self.create(query.get("name") or json.loads(metadata)["name"], query, content)
        return self.create(query["name"], query, request.body)

    def batch(self, request: Request) -> tuple[str, Reply, float]:
        parts = parts_of(request)
        if not 0 < len(parts) <= BATCH_LIMIT:
            return "delete_batch", error(400, "invalid", "A batch holds 1 to 100 requests"), 0
        boundary = f"batch_{self.served:016x}"
        replies = []
        for head, content in parts:
            method, target, _ = content.decode().split(" ", 2)
            if not target.startswith("/"):
                target = urlsplit(target)._replace(scheme="", netloc="").geturl()
            _, (status, _, body), _ = self.route(Request.of(method, target, {}, b""))
            name = re.search(r"(?im)^content-id: *(<?)([^\r\n]*)", head)
            echo = f"Content-ID: {name[1]}response-{name[2]}\r\n" if name else ""
            replies.append(
                f"--{boundary}\r\nContent-Type: application/http\r\n{echo}\r\n"
                f"HTTP/1.1 {status} {HTTPStatus(status).phrase}\r\n"
                f"Content-Length: {len(body)}\r\n\r\n{body.decode()}\r\n"
            )
        meta = {"Content-Type": f"multipart/mixed; boundary={boundary}"}
        reply = 200, meta, f"{''.join(replies)}--{boundary}--\r\n".encode()
        return "delete_batch", reply, self.knobs.delete_latency * len(parts) / 1000

    def settings(self) -> Reply:
        knobs = self.knobs
        if knobs.deny_bucket:
            return error(403, "forbidden")
        found = {
            "kind": "storage#bucket",
            "name": BUCKET,
            "softDeletePolicy": {"retentionDurationSeconds": str(knobs.soft_delete_seconds)},
            "retentionPolicy": knobs.retained and {"retentionPeriod": "86400"},
            "versioning": knobs.versioning and {"enabled": True},
            "lifecycle": knobs.lifecycle and {"rule": knobs.lifecycle},
            "hierarchicalNamespace": knobs.hierarchical and {"enabled": True},
        }
        return document({name: value for name, value in found.items() if value})

    def list_folders(self, query: dict[str, str]) -> Reply:
        prefix, start = query.get("prefix", ""), bytes.fromhex(query.get("pageToken", "")).decode()
        if prefix and not prefix.endswith("/"):
            return error(400, "invalid", "The prefix must end with a slash")
        limit = min(int(query.get("pageSize", 1000)), self.knobs.page_size)
        names = sorted(name for name in self.folders if name.startswith(prefix) and name >= start)
        page: dict[str, object] = {"kind": "storage#folders"}
        if names:
            page["items"] = [{"kind": "storage#folder", "name": name} for name in names[:limit]]
        if names[limit:]:
            page["nextPageToken"] = names[limit].encode().hex()
        return document(page)

    def list_managed(self, query: dict[str, str]) -> Reply:
        if self.knobs.deny_managed:
            return error(403, "forbidden")
        names = (name for name in self.knobs.managed if name.startswith(query.get("prefix", "")))
        return document({"items": [{"name": name} for name in names]})

    def on_folders(self, name: str, request: Request) -> Reply:
        if not self.knobs.hierarchical:
            return error(409, "conflict", "The bucket does not support hierarchical namespace.")
        if not name:
            return self.list_folders(request.query)
        name = name.removesuffix("/") + "/"
        if name not in self.folders:
            return error(404, "notFound")
        if request.method != "DELETE":
            return document({"kind": "storage#folder", "name": name})
        if self.page(name, "", "", 1, self.blobs)[0] or self.subfolders(name, "", ""):
            return error(409, "conflict", "The folder you tried to delete is not empty.")
        self.folders.remove(name)
        return NO_CONTENT

    def route(self, request: Request) -> tuple[str, Reply, float]:
        if request.path == "/batch/storage/v1":
            return self.batch(request)
        match = PATH.fullmatch(request.path)
        if not match:
            return "other", error(501, "notImplemented"), 0
        bucket, collection, name = match[1], match[2], unquote(match[3])
        if bucket != BUCKET:
            return "other", error(404, "notFound", "The specified bucket does not exist."), 0
        match request.method, collection:
            case "DELETE", "o" if name:
                return "delete", self.delete(name, request.query), 0
            case "GET", "o" if name:
                return "get", self.get(name, request), 0
            case "GET", "o":
                return self.list_objects(request.query)
            case "POST" | "PUT", "o" if request.path.startswith("/upload/"):
                return "put", self.upload(request), 0
            case "POST", "o" if name.endswith("/restore") or "/rewriteTo/" in name:
                return "put", self.bring_back(name, request), 0
            case "GET" | "DELETE", "folders":
                return "folders", self.on_folders(name, request), 0
            case "GET", "managedFolders":
                return "folders", self.list_managed(request.query), 0
            case "GET", "":
                return "other", self.settings(), 0
            case "GET", "storageLayout":
                layout = {"hierarchicalNamespace": {"enabled": self.knobs.hierarchical}}
                return "other", document({"bucket": BUCKET, **layout}), 0
        return "other", error(501, "notImplemented"), 0


if __name__ == "__main__":
    asyncio.run(SimulatedGcs().listen(int(sys.argv[1])))
