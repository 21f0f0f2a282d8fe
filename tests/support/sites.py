"""A fresh, empty root on each kind of store, read and written without Reaper or fsspec.

Keys are exact: nothing is globbed or normalised. Every root is named "tmp", and its parent (a
bucket, or a directory on disk) belongs to one test.
"""

import json
import os
import time
import uuid
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import quote

from tests.support.hermetic import ACCESS_KEY, REGION, SECRET_KEY, azure_connection_string
from tests.support.servers import FakeGcs, Server, SimStore, Simulated

Data = bytes | str


def _as_bytes(data: Data) -> bytes:
    return data.encode() if isinstance(data, str) else data


def _new_bucket_name() -> str:
    return f"test-{uuid.uuid4().hex[:12]}"


class Site:
    """Subclasses work in names relative to the root's parent."""

    prefix = "tmp"
    can_backdate = False
    url: str
    storage_options: dict[str, Any]
    env: dict[str, str]

    def put(self, key: str, data: Data = b"x", *, age: float = 0) -> None:
        self.put_many({key: data}, age=age)

    def put_many(self, objects: Mapping[str, Data], *, age: float = 0) -> None:
        self._put({f"{self.prefix}/{key}": data for key, data in objects.items()}, age)

    def put_outside(self, key: str, data: Data = b"x", *, age: float = 0) -> None:
        self._put({key: data}, age)

    def get(self, key: str) -> bytes:
        return self._read(f"{self.prefix}/{key}")

    def remove(self, key: str) -> None:
        self._delete(f"{self.prefix}/{key}")

    def keys(self) -> list[str]:
        top = f"{self.prefix}/"
        return sorted(name.removeprefix(top) for name in self._names() if name.startswith(top))

    def snapshot(self) -> dict[str, bytes]:
        top = f"{self.prefix}/"
        found = self._read_many(top + key for key in self.keys())
        return {name.removeprefix(top): data for name, data in found.items()}

    def snapshot_outside(self) -> dict[str, bytes]:
        """Everything in the root's parent that is not under the root."""
        return self._read_many(n for n in self._names() if not n.startswith(f"{self.prefix}/"))

    def _put(self, objects: Mapping[str, Data], age: float) -> None:
        if age and not self.can_backdate:
            raise ValueError(f"{self.url} cannot back-date an object: use disk, sim or fakegcs")
        self._write_many({name: _as_bytes(data) for name, data in objects.items()}, age)

    def _write_many(self, objects: dict[str, bytes], age: float) -> None:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(self._write, objects, objects.values()))

    def _read_many(self, names: Iterable[str]) -> dict[str, bytes]:
        return {name: self._read(name) for name in names}

    def _write(self, name: str, data: bytes) -> None:
        raise NotImplementedError

    def _read(self, name: str) -> bytes:
        raise NotImplementedError

    def _delete(self, name: str) -> None:
        raise NotImplementedError

    def _names(self) -> Iterable[str]:
        raise NotImplementedError


class DiskSite(Site):
    """A key that ends in "/" makes a directory. Snapshots hold no directories and follow no links.

    `age` sets the mtime of files. Their ctime, and the times of directories, stay recent.
    """

    can_backdate = True

    def __init__(self, parent: Path) -> None:
        self.path = parent / self.prefix
        self.path.mkdir()
        self.url = str(self.path)
        self.storage_options = {}
        self.env = {}

    def _write_many(self, objects: dict[str, bytes], age: float) -> None:
        for name, data in objects.items():
            path = self.path.parent / name
            if name.endswith("/"):
                path.mkdir(parents=True, exist_ok=True)
            else:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(data)
            if age:
                os.utime(path, (time.time() - age,) * 2)

    def _read(self, name: str) -> bytes:
        path = self.path.parent / name
        if path.is_symlink():
            return b"-> " + os.fsencode(os.readlink(path))
        if path.is_fifo() or path.is_socket():
            return b"<special file>"
        return path.read_bytes()

    def _delete(self, name: str) -> None:
        (os.rmdir if name.endswith("/") else os.unlink)(self.path.parent / name)

    def _names(self) -> Iterable[str]:
        pending = [""]
        while pending:
            folder = pending.pop()
            for entry in list(os.scandir(self.path.parent / folder)):
                if entry.is_dir(follow_symlinks=False):
                    pending.append(f"{folder}{entry.name}/")
                else:
                    yield folder + entry.name


class S3Site(Site):
    def __init__(self, server: Server, bucket: str | None = None) -> None:
        """Makes a bucket, unless it is given one."""
        self.server = server
        self.bucket = bucket or _new_bucket_name()
        self.url = f"s3://{self.bucket}/{self.prefix}"
        self.storage_options = {"endpoint_url": server.endpoint}
        self.env = {"AWS_ENDPOINT_URL": server.endpoint}
        self._key, self._secret = getattr(server, "credentials", (ACCESS_KEY, SECRET_KEY))
        if self._key != ACCESS_KEY:
            self.env |= {"AWS_ACCESS_KEY_ID": self._key, "AWS_SECRET_ACCESS_KEY": self._secret}
        if not bucket:
            self.client.create_bucket(Bucket=self.bucket)

    @cached_property
    def client(self) -> Any:
        import boto3
        from botocore.handlers import add_expect_header

        client = boto3.client(
            "s3",
            endpoint_url=self.server.endpoint,
            aws_access_key_id=self._key,
            aws_secret_access_key=self._secret,
            region_name=REGION,
        )
        # After an empty upload with `Expect`, botocore and MinIO can wait 30 s for each other.
        client.meta.events.unregister("before-call.s3", add_expect_header)
        return client

    def _write(self, name: str, data: bytes) -> None:
        self.client.put_object(Bucket=self.bucket, Key=name, Body=data)

    def _read(self, name: str) -> bytes:
        return self.client.get_object(Bucket=self.bucket, Key=name)["Body"].read()

    def _delete(self, name: str) -> None:
        self.client.delete_object(Bucket=self.bucket, Key=name)

    def _names(self) -> Iterable[str]:
        for page in self.client.get_paginator("list_objects_v2").paginate(Bucket=self.bucket):
            yield from (entry["Key"] for entry in page.get("Contents", []))


class GcsSite(Site):
    def __init__(self, server: Server, bucket: str | None = None) -> None:
        """Makes a bucket, unless it is given one."""
        self.server = server
        self.bucket = bucket or _new_bucket_name()
        self.url = f"gs://{self.bucket}/{self.prefix}"
        self.storage_options = {"endpoint_url": server.endpoint, "token": "anon"}
        self.env = {"STORAGE_EMULATOR_HOST": server.endpoint, "FSSPEC_GCS_TOKEN": "anon"}
        self._objects = f"/storage/v1/b/{self.bucket}/o"
        if not bucket:
            body = json.dumps({"name": self.bucket}).encode()
            self._call("POST", "/storage/v1/b?project=test", body, "application/json")

    def _call(
        self,
        method: str,
        target: str,
        body: bytes | None = None,
        kind: str = "application/octet-stream",
    ) -> bytes:
        status, reply = self.server.request(method, target, body, Content_Type=kind)
        if status >= 300:
            raise OSError(f"{method} {target}: {status} {reply!r}")
        return reply

    def _write_many(self, objects: dict[str, bytes], age: float) -> None:
        for name, data in objects.items():
            kind, body, content_type = "media", data, "application/octet-stream"
            if not data:  # the emulator takes an empty object only in this form
                kind, content_type = "multipart", "multipart/related; boundary=b"
                body = b"--b\r\n\r\n{}\r\n--b\r\n\r\n\r\n--b--"
            query = f"uploadType={kind}&name={quote(name, safe='')}"
            self._call("POST", f"/upload{self._objects}?{query}", body, content_type)

    def _read(self, name: str) -> bytes:
        return self._call("GET", f"/download{self._objects}/{quote(name, safe='')}?alt=media")

    def _delete(self, name: str) -> None:
        self._call("DELETE", f"{self._objects}/{quote(name, safe='')}")

    def _names(self) -> Iterable[str]:
        # The emulator puts everything on one page.
        listing = json.loads(self._call("GET", self._objects))
        return [item["name"] for item in listing.get("items", [])]


class AzureSite(Site):
    def __init__(self, server: Server) -> None:
        from azure.storage.blob import ContainerClient

        connection = azure_connection_string(server.endpoint)
        self.server = server
        self.bucket = _new_bucket_name()
        self.url = f"az://{self.bucket}/{self.prefix}"
        self.storage_options = {"connection_string": connection}
        self.env = {"AZURE_STORAGE_CONNECTION_STRING": connection}
        self.client = ContainerClient.from_connection_string(connection, self.bucket)
        self.client.create_container()

    def _write(self, name: str, data: bytes) -> None:
        self.client.upload_blob(name, data, overwrite=True)

    def _read(self, name: str) -> bytes:
        return self.client.download_blob(name).readall()

    def _delete(self, name: str) -> None:
        self.client.delete_blob(name)

    def _names(self) -> Iterable[str]:
        return [blob.name for blob in self.client.list_blobs()]


class _SimulatedSite(Site):
    """Works through the control verbs, so knobs do not affect it and it adds to no count."""

    can_backdate = True
    server: Simulated

    def _write_many(self, objects: dict[str, bytes], age: float) -> None:
        self.server.fill((name, age, data) for name, data in objects.items())

    def _read(self, name: str) -> bytes:
        return self.server.dump()[name]

    def _read_many(self, names: Iterable[str]) -> dict[str, bytes]:
        everything = self.server.dump()
        return {name: everything[name] for name in names}

    def _delete(self, name: str) -> None:
        self.server.control("remove", key=name)

    def _names(self) -> Iterable[str]:
        return self.server.keys()


class SimSite(_SimulatedSite, S3Site):
    def __init__(self, server: SimStore) -> None:
        server.reset()
        super().__init__(server, server.bucket)


class FakeGcsSite(_SimulatedSite, GcsSite):
    def __init__(self, server: FakeGcs) -> None:
        server.reset()
        super().__init__(server, server.bucket)
