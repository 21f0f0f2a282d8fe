"""Stores that have a trash, and a look at what they still hold."""

import asyncio
import time

from reaper.config.settings import Root
from reaper.trash.contents import list_trash
from reaper.util.schema import validate
from tests.support.runs import DAY, root_table, sweep_site
from tests.support.sites import DiskSite, FakeGcsSite

BRIEF = "0.2s"


def set_versioning(site, status="Enabled"):
    site.client.put_bucket_versioning(
        Bucket=site.bucket, VersioningConfiguration={"Status": status}
    )


def with_trash(request):
    kind = request.param
    site = request.getfixturevalue("fakegcs" if kind.startswith("gcs") else kind)
    if kind == "minio":
        set_versioning(site)
    elif kind != "disk":
        knobs = {"soft_delete_seconds": 7 * DAY} if kind == "gcs-soft" else {"versioning": True}
        site.server.set(page_size=3, **knobs)
    return site


def data_of(site):
    """What users see, less Reaper's own records and marks."""
    own = (".reaper-trash", ".reaper-restored", ".reaper-warned")
    return {k: v for k, v in site.snapshot().items() if not any(name in k for name in own)}


def old_versions(site):
    """The keys of all that a bucket keeps besides its current objects, or a disk under a name."""
    if isinstance(site, DiskSite):
        return [key for key in site.snapshot() if ".reaper-trash." in key or ".reaper-gone" in key]
    if isinstance(site, FakeGcsSite):
        return [key for key, _ in site.server.control("versions")]
    reply = site.client.list_object_versions(Bucket=site.bucket)
    old = [row for row in reply.get("Versions", []) if not row["IsLatest"]]
    return [row["Key"] for row in old + reply.get("DeleteMarkers", [])]


def in_trash(site):
    contents = asyncio.run(list_trash(validate(Root, root_table(site))))
    assert not contents.problems
    return [run.path for run in contents.runs()]


def sweep_when_due(site, older_than="7d", **keys):
    """After a sweep with `trash_for=BRIEF`."""
    time.sleep(0.3)
    return sweep_site(site, older_than, trash_for=BRIEF, **keys)
