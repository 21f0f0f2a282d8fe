"""What must hold for any runs under any policy."""

from dataclasses import replace
from random import Random

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from reaper.config.settings import Root
from reaper.model.rules import Policy
from reaper.model.runs import Manifest, Pin, Place, Run
from reaper.sweep.assessment import Assessment
from reaper.sweep.opening import RootCache, open_scanner
from reaper.sweep.records import read_records
from reaper.sweep.scope import Mode, Scope
from reaper.util.schema import validate
from tests.safety import soak
from tests.safety.simulation.bucket import Bucket
from tests.safety.simulation.loop import Process
from tests.safety.simulation.schedule import simulated
from tests.support.decide import decide
from tests.support.runs import CUBED, TEMPLATE, manifest

NOW, HOUR = 1_800_000_000.0, 3600
STATES = ["running", "succeeded", "failed", "abandoned", "unknown"]


def examples(quick, full):
    return settings(
        max_examples=soak.amount(quick, full),
        deadline=None,
        database=None,
        derandomize=not soak.SHARE,
        suppress_health_check=list(HealthCheck),
    )


def optional(**fields):
    return st.fixed_dictionaries({}, optional=fields)


def mostly_none(*values):
    return st.sampled_from([None] * 3 * len(values) + list(values))


# Few values, so that ties and exact boundaries are common.
hours = st.integers(1, 5).map(lambda n: f"{n}h")
rules = st.builds(
    lambda match, terms: {"match": match, **(terms or {"keep": True})},
    optional(state=st.lists(st.sampled_from(STATES), min_size=2, max_size=4)),
    optional(older_than=hours, evict_after=hours, keep_last=st.integers(1, 2)),
)
budgets = st.builds(
    lambda low, more, unit: {"low": f"{low}{unit}", "high": f"{low + more}{unit}"},
    st.integers(0, 8),
    st.integers(0, 4),
    st.sampled_from(["B", " objects"]),
)
policy_tables = st.fixed_dictionaries(
    {"rules": st.lists(rules, min_size=1, max_size=3)},
    optional={
        "budget": budgets,
        "max_per_sweep": optional(runs=st.integers(1, 3), objects=st.integers(1, 6)),
    },
)
policies = policy_tables.map(lambda table: validate(Policy, table))
runs = st.builds(
    Run,
    place=st.builds(lambda c, n: Place(f"{c}/{n}", c), st.sampled_from("ab"), st.integers(0, 5)),
    newest=st.integers(0, 7).map(lambda age: NOW - age * HOUR),
    objects=st.integers(1, 4),
    bytes=st.integers(0, 4),
    manifest=st.none()
    | st.builds(Manifest, st.sampled_from(STATES[:3]), st.sampled_from([None, 60])),
    heartbeat=mostly_none(NOW - 10, NOW - 8 * HOUR),
    pins=mostly_none(NOW - 1, NOW + 1).map(lambda until: (Pin("pin", until),) if until else ()),
    job_alive=mostly_none(True, False),
    referenced_by=mostly_none("refs.json"),
    doubt=mostly_none("cannot read it"),
)
roots = st.lists(runs, min_size=1, max_size=8, unique_by=lambda run: run.path)


def deleted(runs, policy):
    return {verdict.run.path for verdict in decide(runs, policy, NOW).verdicts if verdict.deletes}


def with_each_changed(runs, change):
    for index, run in enumerate(runs):
        yield run, [*runs[:index], change(run), *runs[index + 1 :]]


@examples(150, 1000)
@given(roots, policies, st.sampled_from([None, NOW + 1]), st.integers(0, 299))
def test_run_with_a_pin_or_a_fresh_heartbeat_is_never_deleted(runs, policy, until, seconds):
    for change in (
        lambda run: replace(run, pins=(*run.pins, Pin("new", until)), objects=run.objects + 1),
        lambda run: replace(run, heartbeat=NOW - seconds),
        lambda run: replace(run, doubt="cannot list it"),
    ):
        for run, changed in with_each_changed(runs, change):
            assert run.path not in deleted(changed, policy)


@examples(150, 1000)
@given(roots, policies)
def test_newer_write_never_gets_its_run_deleted(runs, policy):
    before = deleted(runs, policy)
    for later in range(1, 8):
        rewritten = with_each_changed(
            runs, lambda r, n=later: replace(r, newest=r.newest + n * HOUR)
        )
        for run, changed in rewritten:
            assert run.path in before or run.path not in deleted(changed, policy)


@examples(100, 500)
@given(roots, policies, st.integers(0, 100))
def test_write_of_any_size_protects_its_run_for_min_age(runs, policy, size):
    def write(run):
        newest = NOW - policy.min_age + 1
        return replace(run, newest=newest, objects=run.objects + 1, bytes=run.bytes + size)

    for run, changed in with_each_changed(runs, write):
        assert run.path not in deleted(changed, policy)


@examples(100, 500)
@given(roots, policies, st.randoms())
def test_order_of_runs_changes_no_verdict(runs, policy, random):
    shuffled = random.sample(runs, len(runs))
    assert decide(shuffled, policy, NOW).verdicts == decide(runs, policy, NOW).verdicts


CONTENTS = {
    ".reaper-run.json": manifest(),
    ".reaper-heartbeat": b"",
    ".reaper-keep": b"",
    "-first": b"x",
    "zarr.json": b"{}",
    "array-001/c/0": b"x",
    "array-001/c/1": b"x",
    "array-002/c/0": b"x",
    "last/.reaper-keep": b"",
    "last/one": b"x",
}
FOLDERS = ["a", "a/r", "a/r-2", "a/r.3", "b/compute-20260101T000000", CUBED, f"{CUBED}/r"]
trees = st.dictionaries(
    st.tuples(st.sampled_from(FOLDERS), st.sampled_from(list(CONTENTS))),
    st.sampled_from([0, 2, 3, 6, 7, 7]),
    min_size=8,
    max_size=30,
)


def reasons(verdicts):
    return {verdict.run.path: verdict.reason for verdict in verdicts}


def judge_tree(tree, root, seed, scope, page_size=1000, ordered=True):
    """The real scanner's verdicts. The seed decides which of its listings answers first."""
    bucket = Bucket(Random(seed), ordered=ordered)
    bucket.page_size = page_size
    for (folder, name), age in tree.items():
        bucket.fill({f"tmp/{folder}/{name}": CONTENTS[name]}, age * HOUR + 600)

    async def plan():
        async with open_scanner(root, RootCache(root), scope) as scanner:
            records = await read_records(root, scanner, scope, Mode.DRY_RUN)
            return await Assessment(root, scanner, scope, records).judge_all(lambda run: True)

    with simulated(bucket):
        task = bucket.loop.spawn(Process("scanner"), plan())
        bucket.loop.run(limit=HOUR)
    return sorted(task.result(), key=lambda verdict: verdict.run.path)


@examples(60, 400)
@given(trees, policy_tables, st.sampled_from(["auto", TEMPLATE]), st.integers(0, 1000))
def test_order_and_paging_of_a_listing_change_no_verdict(tree, policy, layout, seed):
    root = validate(Root, {"url": "s3://memory/tmp", "layout": layout, **policy})
    expected = judge_tree(tree, root, seed, Scope(measure=True))
    for listing in [(1, True), (3, True), (2, False)]:
        measured = judge_tree(tree, root, seed, Scope(measure=True), *listing)
        assert reasons(measured) == reasons(expected)
        # A listing that jumps past a kept run stops at the first of its reasons to be kept.
        hasty = judge_tree(tree, root, seed, Scope(), *listing)
        assert reasons(hasty).keys() == reasons(expected).keys()
        assert reasons(v for v in hasty if v.deletes) == reasons(v for v in expected if v.deletes)
