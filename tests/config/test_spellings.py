"""Files as people write them give the clean form's result, or a message that names the cause."""

import codecs
import json
import os
import sys
from pathlib import Path

import pytest

from reaper.config.loading import config_from_flags, load_config
from reaper.config.published import parse_policy
from reaper.errors import ConfigError
from reaper.markers.manifest import parse_manifest
from reaper.markers.pin import parse_pin
from reaper.model.runs import Manifest, Pin
from reaper.util.units import parse_duration, parse_size

CONFIG = """\
[[roots]]
url = "gs://bucket/tmp"
layout = "auto"
age_from = "mtime"
budget = { high = "10TB", low = "8TB" }

[[roots.rules]]
match = { state = ["failed"], labels = { slurm_job_id = "81" } }
older_than = "7d"
"""
SAVED = {
    "bom": lambda text: codecs.BOM_UTF8 + text.encode(),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
}


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "r.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_config(tmp_path / "r.toml")

    return load


@pytest.mark.parametrize("saved", SAVED.values(), ids=SAVED)
def test_encoding_and_line_ends_change_nothing(load, saved):
    assert load(saved(CONFIG)) == load(CONFIG)
    manifest = json.dumps(
        {"format": 1, "state": "failed", "owner": "zoë"}, indent=1, ensure_ascii=False
    )
    assert parse_manifest(saved(manifest)) == Manifest("failed", owner="zoë")
    assert parse_pin("p", saved('{\n"until": "1970-01-02T00:00:00Z"\n}\n')) == Pin("p", 86400)


def test_utf_16_is_refused_in_a_configuration_and_read_in_a_marker(load):
    with pytest.raises(ConfigError, match="Save it as UTF-8"):
        load(CONFIG.encode("utf-16"))
    assert parse_pin("p", '{"until": "1970-01-02T00:00:00Z"}'.encode("utf-16")) == Pin("p", 86400)


@pytest.mark.parametrize(
    ("keys", "reads", "links"),
    [
        ('url = "/scratch"', True, True),
        ('url = "/scratch"\nage_from = "mtime"\nlinked_from = ["/home"]', False, True),
        ('url = "/scratch"\nage_from = "mtime"\ncount_reads = true', True, True),
        ('url = "/scratch"\ncount_reads = false\nlinked_from = []', False, False),
        ('url = "s3://bucket"', False, False),
        ('url = "s3://bucket"\ncount_reads = false\nlinked_from = []', False, False),
    ],
)
def test_reads_and_links_count_on_disk_unless_turned_off(load, keys, reads, links):
    (root,) = load(f"[[roots]]\n{keys}").roots
    as_in_a_plan = root.model_dump(mode="json", exclude_defaults=True) | {"url": root.url}
    for each in root, type(root)(**as_in_a_plan):
        assert (each.counts_reads, each.searches_links) == (reads, links)


@pytest.mark.parametrize(
    ("clean", "typed"),
    [
        *(('"7d"', f'"{age}"') for age in ("7 days", "1w", "P7D", "p1w", "7D", " 168h ", "6d 24h")),
        *(('"10TB"', f'"{size}"') for size in ("10 TB", "10tb", "10000 GB", "10\u00a0TB")),
        *(
            ("gs://bucket/tmp", url)
            for url in ("gcs://bucket/tmp/", "GS://bucket/tmp", "gs://${B}/tmp")
        ),
        ('["failed"]', '"Failed"'),
        ('"auto"', '"AUTO"'),
        ('"mtime"', '"MTime"'),
        ('"81"', "81"),
    ],
)
def test_spelling_changes_nothing(load, monkeypatch, clean, typed):
    monkeypatch.setenv("B", "bucket")
    assert load(CONFIG.replace(clean, typed)) == load(CONFIG)


@pytest.mark.parametrize("url", ["~/x", "${HOME}/x/", "x", "./y/../x", "file://${HOME}/x"])
def test_paths_are_filled_in_and_start_at_the_file(load, monkeypatch, tmp_path, url):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert load(CONFIG.replace("gs://bucket/tmp", url)).roots[0].url == str(
        tmp_path.resolve() / "x"
    )


def test_only_what_a_person_wrote_is_filled_in(load, monkeypatch, tmp_path):
    monkeypatch.setenv("JOB", "7")
    folder = f"{tmp_path}/out-${{JOB}}"
    assert config_from_flags([folder]).roots[0].url == f"{tmp_path}/out-7"
    assert config_from_flags([folder], expand=False).roots[0].url == folder
    assert parse_policy(b"format = 1", folder).location == folder
    os.mkdir(folder)
    Path(folder, "r.toml").write_text('[[roots]]\nurl = "tmp-${JOB}"')
    assert load_config(f"{folder}/r.toml").roots[0].url == f"{folder}/tmp-7"


@pytest.mark.parametrize(
    ("clean", "typed", "said"),
    [
        ("gs://bucket", "${UNSET}", "UNSET is not set"),
        ("gs://bucket", "${EMPTY}", "EMPTY is not set"),
        ("gs://", "gs:/", "lacks a slash"),
        ("gs://", "gs://me:hunter22@", "takes no credentials"),
        ("7d", "1M", "minutes or months"),
        ("7d", "P1M", "not a duration"),
        ("7d", "-7d", "not a duration"),
        ("7d", "1,5d", "not a duration"),
        ("10TB", "10T", "not an amount"),
        ("10TB", "1,000GB", "not an amount"),
        ("[[roots]]", '[[roots]]\ncontact = "help\\nBcc: all"', "contact: it must be one line"),
        ("[[roots]]", "[roots]", "double brackets"),
        ('"7d"', "7d", "line 9"),
        ("older_than", "Older_Than", 'Did you mean "older_than"'),
    ],
)
def test_doubtful_spelling_is_named(load, monkeypatch, clean, typed, said):
    monkeypatch.setenv("EMPTY", "")
    with pytest.raises(ConfigError, match=said) as error:
        load(CONFIG.replace(clean, typed))
    assert "hunter22" not in str(error.value)


def test_units_are_exact():
    assert (parse_size("10 TB"), parse_size("10TiB")) == (10**13, 10 * 2**40)
    assert (parse_duration("1h30m"), parse_duration("PT1M"), parse_duration("1.5d")) == (
        5400,
        60,
        129600,
    )


@pytest.mark.parametrize("job", [81, "81", 81.0, " 81 "])
def test_job_id_is_a_number_or_a_string_and_state_has_any_case(job):
    data = json.dumps({"state": "RUNNING", "slurm_job_id": job, "later": {"key": 1}}).encode()
    assert parse_manifest(data) == Manifest("running", slurm_job_id="81")


@pytest.mark.parametrize("until", ["1970-01-02t00:00:00z", "1970-01-02 01:00:00+01:00"])
def test_pin_time_in_any_rfc_3339_form(until):
    assert parse_pin("p", json.dumps({"until": until}).encode()).until == 86400


@pytest.mark.parametrize("until", ["1970-01-02", "1970-01-02T00:00:00", "01/02/1970", 86400, None])
def test_pin_with_an_ambiguous_time_holds(until):
    pin = parse_pin("p", json.dumps({"until": until}).encode())
    assert pin.is_active(1e12)
    assert until is None or "not a time with an offset" in pin.flaw


@pytest.mark.parametrize(
    ("clean", "typed", "said"),
    [
        ('"7d"', "\u201c7d\u201d", 'line 9.*curly quote.*Type a plain "'),
        ('"7d"', '"7d\u201d', "curly quote"),
        ("older_than =", "older_than\u00a0=", "no-break space"),
        ("older_than", "\u200bolder_than", "invisible"),
        ('layout = "auto"', 'schedule = "0 2 * * 1\u20135"', "en dash"),
    ],
)
def test_a_character_that_only_looks_plain_is_named(load, clean, typed, said):
    with pytest.raises(ConfigError, match=said):
        load(CONFIG.replace(clean, typed))


@pytest.mark.parametrize("data", [b'{"reason": "until the paper is out"}', b"keep until I am back"])
def test_until_as_a_word_of_the_reason_is_no_flaw(data):
    pin = parse_pin("p", data)
    assert (pin.is_active(1e12), pin.flaw) == (True, None)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('{"Until": "1970-01-02T00:00:00Z"}', 'must be written "until"'),
        ("{\u201cuntil\u201d: \u201c1970-01-02T00:00:00Z\u201d}", "curly quote"),
        ("until 1970-01-02", "not JSON"),
    ],
)
def test_pin_with_a_mistyped_end_holds_and_says_why(text, said):
    pin = parse_pin("p", text.encode())
    assert pin.is_active(1e12) and said in pin.flaw


@pytest.mark.parametrize("key", ["Owner", "owner ", "LABELS", "slurmJobId", "heartbeat-seconds"])
def test_mistyped_key_of_a_manifest_is_not_passed_over(key):
    with pytest.raises(ValueError, match=f'"{key}" must be written'):
        parse_manifest(json.dumps({"state": "failed", key: "1"}).encode())


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('```json\n{"state": "failed"}\n```', "Markdown fence"),
        ('// mine\n{"state": "failed"}', "comment"),
        ('{"state": "failed",\n}', "comma"),
    ],
)
def test_a_common_fault_of_syntax_is_named(load, text, said):
    with pytest.raises(ValueError, match=said):
        parse_manifest(text.encode())
    with pytest.raises(ConfigError, match="Markdown fence"):
        load(CONFIG + "```\n")


def test_the_depth_of_a_marker_has_one_limit_whatever_python_allows():
    def nested(depth):
        return b'{"state": "failed", "x": ' + b"[" * (depth - 1) + b"]" * (depth - 1) + b"}"

    usual = sys.getrecursionlimit()
    sys.setrecursionlimit(5000)
    try:
        assert parse_manifest(nested(1000)) == Manifest("failed")
        with pytest.raises(ValueError, match="nested too deeply"):
            parse_manifest(nested(1001))
    finally:
        sys.setrecursionlimit(usual)
