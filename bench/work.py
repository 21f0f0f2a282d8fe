"""One set of runs on a bucket, put in place anew for each measurement."""

import hashlib
import tempfile

from bench import timing
from bench.timing import reaper, repeated, summarise, timed
from tests.support.programs import find
from tests.support.runs import DAY, TEMPLATE, manifest

LATENCY = {"latency": 0.02, "list_latency": 0.08, "delete_latency": 0.23}
A_WEEK = ("--layout", TEMPLATE, "--older-than", "7d")


def run_paths(count, per_context):
    """Contexts have random names, as real ones do."""
    return [
        f"{hashlib.sha256(str(n // per_context).encode()).hexdigest()[:12]}/run-{n:06}"
        for n in range(count)
    ]


class Work:
    def __init__(self, site, runs, objects, per_context=10, age=30 * DAY, tracked=False, **knobs):
        """In `tracked` runs, one of the objects is a manifest."""
        self.site, self.objects, self.age, self.knobs = site, objects, age, knobs
        self.paths, self.tracked = run_paths(runs, per_context), tracked

    def fill(self):
        server = self.site.server
        server.reset()
        chunks = self.objects - self.tracked
        manifests = [
            (f"tmp/{path}/.reaper-run.json", self.age, manifest(owner="ana", labels={"run": path}))
            for path in (self.paths if self.tracked else ())
        ]
        server.fill(manifests, [(f"tmp/{path}", self.age, chunks) for path in self.paths])
        server.set(**LATENCY | self.knobs)

    def count(self):
        stats = self.site.server.stats()
        return stats["requests"], stats["objects_left"]

    def time(self, command, *, limit=3600, env=None, left=0, fill=True):
        if fill:
            self.fill()
        measured = timed(command, limit=limit, env=self.site.env | (env or {}))
        measured.requests, measured.left = self.count()
        assert not measured.finished or left in (None, measured.left), f"{measured.left} are left"
        return measured

    def sweep(self, flags=A_WEEK):
        return reaper("sweep", self.site.url, *flags)

    def reaper(self, name="reaper", flags=A_WEEK, left=0):
        return repeated(name, lambda: self.time(self.sweep(flags), left=left))

    def seconds_for_one_listing(self):
        """The least that a wildcard can take, since it reads page after page."""
        return (
            len(self.paths) * self.objects / 1000 * (LATENCY["latency"] + LATENCY["list_latency"])
        )

    def against_s5cmd(self, flags=A_WEEK):
        """How many times faster Reaper is in each of several pairs of runs, sorted."""
        endpoint = self.site.env["AWS_ENDPOINT_URL"]
        s5cmd = [find("s5cmd"), "--log", "error", "--endpoint-url", endpoint]
        with tempfile.NamedTemporaryFile("w") as script:
            script.writelines(f"rm {self.site.url}/{path}/*\n" for path in self.paths)
            script.flush()
            forms = {"s5cmd run, one rm for each run": [*s5cmd, "run", script.name]}
            if len(self.paths) > 1:  # for one run the two forms are the same
                forms["s5cmd rm with a wildcard"] = [*s5cmd, "rm", f"{self.site.url}/*"]
            # The faster of its two forms. The second is stopped once it has lost.
            best = None
            for name, command in forms.items():
                if best and best[1].seconds < self.seconds_for_one_listing():
                    break
                tried = self.time(command, limit=best[1].seconds if best else 3600)
                best = (name, tried) if tried.finished else best
            name, first = best
            ours, theirs = [self.time(self.sweep(flags))], [first]
            for _ in range(timing.REPEATS - 1):
                theirs.append(self.time(forms[name]))
                ours.append(self.time(self.sweep(flags)))
        summarise("reaper", ours)
        summarise(name, theirs)
        return sorted(b.seconds / a.seconds for a, b in zip(ours, theirs, strict=True))
