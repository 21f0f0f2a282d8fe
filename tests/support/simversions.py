"""The simulated S3 bucket with versioning on: one version of each key, and one marker on it.

python -m tests.support.simversions PORT
"""

import asyncio
import hashlib
import re
import sys
import time
from collections import ChainMap
from urllib.parse import quote, unquote

from tests.support.simstore import SimulatedS3, keys_of_batch, xml
from tests.support.simulator import BUCKET, Blob, Reply, Request


def _id(kind: str, key: str) -> str:
    """Of a marker or of data. It is as long as AWS's, and hardly compresses."""
    return kind + hashlib.sha256((kind + key).encode()).hexdigest()[:31]


class VersionedS3(SimulatedS3):
    def reset(self) -> None:
        super().reset()
        self.deleted: dict[str, tuple[Blob, str]] = {}

    def page(self, *arguments):
        self.skipped = 0  # so that the order keeps the keys of deleted objects
        return super().page(*arguments)

    def delete_objects(self, text: str) -> tuple[str, Reply, float]:
        keys, stamp = keys_of_batch(text), time.strftime("%Y-%m-%dT%H:%M:%S.000Z", time.gmtime())
        if not (ids := re.findall(r"<VersionId>(\w)\w*<", text)):
            self.deleted |= {key: (self.blobs[key], stamp) for key in keys if key in self.blobs}
            return super().delete_objects(text)
        for key, id in zip(keys, ids, strict=True):
            if (old := self.deleted.pop(key, None)) and id == "m":
                self.blobs[key] = old[0]
        return "delete_batch", xml("DeleteResult", ""), self.knobs.delete_latency * len(keys) / 1000

    def list_versions(self, query: dict[str, str]) -> tuple[str, Reply, float]:
        start, present = query.get("key-marker", "") + "\0", ChainMap(self.blobs, self.deleted)
        keys, _, more = self.page(query["prefix"], "", start, 500, present)  # two rows for each
        parts = [f"<IsTruncated>{str(bool(more)).lower()}</IsTruncated>"]
        parts += ["<EncodingType>url</EncodingType>"]
        parts += [f"<NextKeyMarker>{quote(keys[-1])}</NextKeyMarker>"] if more else []
        for key in keys:
            blob, stamp = (self.blobs[key], "") if key in self.blobs else self.deleted[key]
            if stamp:
                parts.append(
                    f"<DeleteMarker><Key>{quote(key)}</Key><VersionId>{_id('m', key)}</VersionId>"
                    f"<IsLatest>true</IsLatest><LastModified>{stamp}</LastModified></DeleteMarker>"
                )
            parts.append(
                f"<Version><Key>{quote(key)}{blob.listed.removesuffix('</Contents>')}"
                f"<VersionId>{_id('d', key)}</VersionId>"
                f"<IsLatest>{str(not stamp).lower()}</IsLatest></Version>"
            )
        work = self.knobs.list_latency * 2 * len(keys) / 1000
        return "list_versions", xml("ListVersionsResult", "".join(parts)), work

    def route(self, request: Request) -> tuple[str, Reply, float]:
        if unquote(request.path).strip("/") == BUCKET:
            if "versioning" in request.query:
                return "other", xml("VersioningConfiguration", "<Status>Enabled</Status>"), 0
            if "versions" in request.query:
                return self.list_versions(request.query)
        return super().route(request)


if __name__ == "__main__":
    asyncio.run(VersionedS3().listen(int(sys.argv[1])))
