"""Reaper and s5cmd on buckets: the simulated S3 and GCS, and MinIO."""

import io
import statistics
import subprocess
import tarfile
import tempfile
import time
from pathlib import Path

from bench.timing import verdict
from bench.work import A_WEEK, Work
from tests.support.programs import LOOPBACK, find, free_port
from tests.support.runs import DAY, TEMPLATE
from tests.support.servers import FakeGcs, Minio, SimStore
from tests.support.sites import FakeGcsSite, S3Site, SimSite


def _compare(work, peers, required, flags=A_WEEK):
    if peers and not find("s5cmd"):
        print("  s5cmd is missing; `.ci/install bench` supplies it")
    if not (peers and find("s5cmd")):
        return work.reaper(flags=flags)
    ratios = work.against_s5cmd(flags)
    each = ", ".join(f"{ratio:.2f}" for ratio in ratios)
    text = (
        f"{statistics.median(ratios):.2f} times as fast as s5cmd ({each}), of {required} required"
    )
    return verdict(text, ratios[0] >= required)


def _simulated(peers, required, *size, **options):
    with SimStore() as server, tempfile.TemporaryDirectory() as folder:
        site = SimSite(server)
        site.env = _serve_tls(server, f"{folder}/key.pem")
        _compare(Work(site, *size, **options), peers, required)


def _serve_tls(server, pem):
    """Returns the variables that make a client use it."""
    make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=bench"
    names = ["-addext", f"subjectAltName=IP:{LOOPBACK}", "-out", pem, "-keyout", pem]
    subprocess.run([*make.split(), *names], check=True, capture_output=True)
    server.control("secure", port=(port := free_port()), pem=pem)
    return {"AWS_ENDPOINT_URL": f"https://{LOOPBACK}:{port}", "AWS_CA_BUNDLE": pem}


def small(peers):
    """34,000 runs of 8 objects, each in its own context (simulated S3, TLS)"""
    _simulated(peers, 3.3, 34_000, 8, 1)


def medium(peers):
    """500 runs of 2,000 objects (simulated S3, TLS)"""
    _simulated(peers, 5, 500, 2000)


def large(peers):
    """One run of 200,000 objects (simulated S3, TLS)"""
    _simulated(peers, 6, 1, 200_000)


def tracked(peers):
    """10,000 runs of 8 objects, each with a manifest (simulated S3, TLS)"""
    _simulated(peers, 1.2, 10_000, 8, 1, tracked=True)


def idle(peers):
    """Nothing to delete, and 100 kept runs grow from 2,000 to 20,000 objects (simulated S3)"""
    with SimStore() as server:
        few, many = (
            Work(SimSite(server), 100, size, age=DAY).reaper(f"100 x {size:,}", left=100 * size)
            for size in (2000, 20_000)
        )
    ratio = many.requests / few.requests
    verdict(f"{ratio:.2f} times the requests, of at most 1.25", ratio <= 1.25)


def throttled(peers):
    """100 runs of 2,000 objects, with SlowDown above 3,500 deletes a second (simulated S3)"""
    with SimStore() as server:
        ours = Work(SimSite(server), 100, 2000, deletes_per_second=3500).reaper()
    share = 200_000 / ours.seconds / 3500
    verdict(f"{share:.0%} of that rate over the whole process, of 90% required", share >= 0.9)


def prefixes(peers):
    """1,000 runs of 2,000 objects under 8 prefixes of 3,500 deletes a second each (simulated S3)"""
    with SimStore() as server:
        work = Work(SimSite(server), 1000, 2000, 5, deletes_per_second=3500, prefix_depth=2)
        work.paths = [f"user-{n // 125}/{path}" for n, path in enumerate(work.paths)]
        ours = work.reaper(flags=("--layout", "{user}/" + TEMPLATE, "--older-than", "7d"))
    share = 2_000_000 / ours.seconds / (8 * 3500)
    verdict(f"{share:.0%} of their sum over the whole process, of 90% required", share >= 0.9)


def gcs(peers):
    """100 runs of 2,000 objects (simulated GCS)"""
    with FakeGcs() as server:
        Work(FakeGcsSite(server), 100, 2000).reaper()


class MinioWork(Work):
    def fill(self):
        keys = {f"{p}/array-001/c/{n}" for p in self.paths for n in range(self.objects)}
        # MinIO goes on with the deletes of a tool that was stopped, so look until none is missing.
        while missing := keys - set(self.site.keys()):
            self._upload(sorted(missing))

    def _upload(self, keys):
        """In one archive, which MinIO unpacks."""
        with tarfile.open(fileobj=(data := io.BytesIO()), mode="w") as archive:
            for key in keys:
                member = tarfile.TarInfo(f"{self.site.prefix}/{key}")
                member.size, member.mtime = 1, int(time.time())
                archive.addfile(member, io.BytesIO(b"x"))
        unpack = {"snowball-auto-extract": "true"}
        self.site.client.put_object(
            Bucket=self.site.bucket, Key="runs.tar", Body=data.getvalue(), Metadata=unpack
        )

    def seconds_for_one_listing(self):
        return 0

    def count(self):
        return None, len(self.site.keys())


def minio(peers):
    """20 runs of 500 objects (MinIO on the same cores)"""
    if not find("minio"):
        return print("  minio is missing; `.ci/install bench` supplies it")
    with tempfile.TemporaryDirectory() as folder, Minio(Path(folder)) as server:
        flags = ("--layout", TEMPLATE, "--older-than", "0s", "--min-age", "0s")
        _compare(MinioWork(S3Site(server), 20, 500), peers, 0.8, flags)
