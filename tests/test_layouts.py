"""Which directories are runs. Each case runs on a tree and on a flat key space."""

import pytest

from tests.support.runs import CUBED, TEMPLATE, manifest, run_files, sweep_site, verdicts

pytestmark = pytest.mark.parametrize("site", ["disk", "sim"], indirect=True)
OLD_CUBED = CUBED.replace("cubed-2026", "context-2023")
STOCK = dict.fromkeys(["zarr.json", "array-001/c/0", "array-004/n/c/0"], b"x")


def under(folder, files):
    return {f"{folder}/{key}": data for key, data in files.items()}


def gone(report):
    assert report.ok, report.troubles()
    return [path for path, (outcome, _) in verdicts(report).items() if outcome == "deleted"]


def test_auto_deletes_only_what_it_recognises(site):
    others = {
        **run_files("home/project", None),
        **run_files("deep/er/run"),
        "home/compute-notes/a": b"x",
        "cubed-experiments/array-001/c/0": b"x",
        "flat/file": b"x",
    }
    site.put_many(
        others
        | run_files("top")
        | run_files("home/tracked")
        | run_files("ctx/compute-20260101T101010.123456", None)
        | under(CUBED, STOCK)
        | under(f"alice/{OLD_CUBED}", STOCK)
    )
    report = sweep_site(site)
    assert gone(report) == sorted(
        ["top", "home/tracked", "ctx/compute-20260101T101010.123456", CUBED, f"alice/{OLD_CUBED}"]
    )
    assert site.snapshot() == others
    assert report.passed_over == 5


@pytest.mark.parametrize("layout", ["auto", TEMPLATE, "{compute_id}", "{user}/{compute_id}"])
def test_stock_cubed_context_is_one_run_under_every_layout(site, layout):
    site.put_many(under(CUBED, STOCK), age=9e5)
    site.put(f"{CUBED}/array-009/c/0")
    assert verdicts(sweep_site(site, "1d", layout=layout)) == {CUBED: ("kept", "not_expired")}


@pytest.mark.parametrize("files", [STOCK, {".zgroup": b"{}", "lat/0": b"x", "lon/0": b"x"}])
def test_any_context_that_holds_arrays_directly_is_one_run(site, files):
    site.put_many(under("ctx", files))
    assert gone(sweep_site(site, layout=TEMPLATE)) == ["ctx"]


def test_tracked_cubed_context_has_a_run_for_each_computation(site):
    runs = [f"{CUBED}/compute-20260101T10101{n}" for n in range(2)]
    site.put_many(run_files(runs[0]) | run_files(runs[1]) | {f"{CUBED}/zarr.json": b"{}"})
    assert gone(sweep_site(site)) == runs


def test_template_fields_become_labels_and_only_contexts_are_tidied(site):
    others = run_files("bob/tmp/c/r", None) | run_files("alice/data/c/r", None)
    site.put_many(others | run_files("alice/tmp/c/r", None) | {"alice/tmp/": b""})
    rules = [{"match": {"labels": {"user": "al*"}}, "older_than": "0s"}]
    report = sweep_site(site, layout="{user}/tmp/{context_id}/{compute_id}", rules=rules)
    assert verdicts(report) == {
        "alice/tmp/c/r": ("deleted", "expired"),
        "bob/tmp/c/r": ("kept", "no_rule"),
    }
    if site.url.startswith("/"):
        assert list((site.path / "alice/tmp").iterdir()) == []
    else:
        assert site.snapshot() == others | {"alice/tmp/": b""}


def test_reserved_names_never_fit(site):
    files = run_files(".reaper-x/run") | run_files("ctx/.reaper-y")
    site.put_many(files)
    assert gone(sweep_site(site, layout=TEMPLATE)) == []
    assert site.snapshot() == files


@pytest.mark.parametrize(
    ("layout", "files", "root"),
    [
        ("{compute_id}", run_files("ctx/run"), ""),
        (TEMPLATE, {"run/.reaper-run.json": manifest(), "run/part/x": b"x"}, ""),
        ("{compute_id}", run_files("run"), "/run"),
        ("{compute_id}", under(CUBED, STOCK), "/" + CUBED),
        ("{compute_id}", {"out.zarr/zarr.json": b"{}", "out.zarr/lat/0": b"x"}, "/out.zarr"),
    ],
    ids=["manifest-below", "manifest-above", "root-is-run", "root-is-context", "root-is-zarr"],
)
def test_layout_at_the_wrong_depth_is_doubt(site, layout, files, root):
    site.put_many(files)
    report = sweep_site(site, layout=layout, url=site.url + root)
    assert set(verdicts(report).values()) == {("kept", "unreadable")}
    assert not report.ok
    assert site.snapshot() == files


def test_big_run_whose_manifest_sorts_late_is_recognised_and_deleted_whole(site):
    early = {f"run/.git/{n // 100}/{n}": b"" for n in range(4500)}
    site.put_many(early | run_files("run"))
    assert gone(sweep_site(site)) == ["run"]
    assert site.keys() == []
