"""What a reference set's bytes name, and what is refused."""

import bz2
import gzip
import io
import json
import lzma
import tracemalloc

import fsspec
import pyarrow
import pyarrow.parquet
import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from reaper.evidence.references import limits
from reaper.evidence.references.json_form import json_targets
from reaper.evidence.references.limits import BadSet
from reaper.evidence.references.parquet_form import parquet_targets

URL = "s3://scratch/tmp/ctx/run-1/a.nc"
SET = {"version": 1, "refs": {"x/0": [URL, 0, 8]}}
COMPRESSORS = [gzip.compress, bz2.compress, lzma.compress, zstandard.compress]


def encode(document):
    return json.dumps(document).encode()


def generated(url, dimensions, **templates):
    entry = {"key": "x/" + ".".join(f"{{{{{name}}}}}" for name in dimensions), "url": url}
    return {"version": 1, "templates": templates, "gen": [entry | {"dimensions": dimensions}]}


def targets_according_to_fsspec(document):
    reader = fsspec.filesystem(
        "reference", fo=document, simple_templates=False, fs=fsspec.filesystem("memory")
    )
    return {value[0] for value in reader.references.values() if isinstance(value, list)}


def parquet(**columns):
    buffer = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.table(columns), buffer, compression="zstd")
    return buffer.getvalue()


@pytest.mark.parametrize(
    "data",
    [
        encode(SET),
        encode(SET["refs"]),
        encode({"refs": SET["refs"]}),
        encode({"x/0": [URL], "x/1": "s3://inline/data", ".zattrs": {"a": ["b"]}, "x/2": None}),
        encode({"version": 1, "templates": {"if": URL}, "refs": {"x/0": ["{{if}}"]}}),
        encode({"version": 1, "templates": {"u": URL[:-4]}, "refs": {"x/0": ["{u}a.nc"]}}),
        encode({"refs": {}, "x/0": [URL]}),
        encode(SET).replace(b"/", rb"\/"),
        b"\xef\xbb\xbf" + json.dumps(SET, indent=1).replace("\n", "\r\n").encode(),
        json.dumps(SET).encode("utf-16"),
        gzip.compress(encode(SET)[:9]) + gzip.compress(encode(SET)[9:]),
        *(compress(encode(SET)) for compress in COMPRESSORS),
    ],
    ids=range(15),
)
def test_every_form_of_a_set_names_the_same_target(data):
    assert json_targets(data) == {URL}


@pytest.mark.parametrize(
    "url",
    [
        "{{u}}/{{ i }}/{{name}}.nc",
        "{{ f(c=name) }}",
        "{{ f(c=f(c=i + 1)) }}",
        "{{ u + '/' + name }}",
        "/{{ (i + 1) * 1000 // 7 % 5 - 1 }}",
        "/{{ '%03d' % i }}/{{ '%s-%d' % (name, i) }}",
        "/{{ '%03d'|format(i) }}",
        "/{{ '{:02d}-{}'.format(i, name) }}",
    ],
)
def test_templates_are_filled_in_as_fsspec_does(url):
    dimensions = {"i": {"start": 2, "stop": 12, "step": 3}, "name": ["a", "b c"]}
    document = generated(url, dimensions, u="s3://scratch/tmp", f="/data/{{c}}")
    assert json_targets(encode(document)) == targets_according_to_fsspec(document)


def test_dimensions_that_only_change_keys_cost_nothing():
    document = generated("/run-{{r}}", {"r": [1, 2], "chunk": {"stop": 10**15}})
    assert json_targets(encode(document)) == {"/run-1", "/run-2"}


@pytest.mark.parametrize(
    "url",
    [
        "{{ u.__class__ }}",
        "{{ '{0.__class__}'.format(u) }}",
        "{{ open('x') }}",
        "{{ u * 1000000000 }}",
        "{{ 9 ** 9 ** 9 }}",
        "{{ '%999999999d' % 1 }}",
        "{{ '{:999999999}'.format(1) }}",
        "{{ 1 // 0 }}",
        "{{ u | upper }}",
        "{% for i in range(9) %}{{u}}{% endfor %}",
        "{{ " + "(" * 120 + "u" + ")" * 119 + " }}",
        "{{u",
    ],
)
def test_template_beyond_the_known_part_of_jinja_is_refused(url):
    with pytest.raises(BadSet, match="cannot fill in"):
        json_targets(encode(generated(url, {}, u="/a")))


@pytest.mark.parametrize(
    ("document", "why"),
    [
        (b"", "not JSON"),
        (encode(SET)[:-3], "not JSON"),
        (gzip.compress(encode(SET))[:-9], "cannot be decompressed"),
        (b"[" * 100_000, "nested too deeply"),
        ([], "not a JSON object"),
        ([SET, URL], "an item is not a JSON object"),
        ({"version": 2, "refs": {}}, "version other than"),
        ({"version": 1}, "neither"),
        ({"x/0": [None, 0, 8]}, "leaves the target of 'x/0' to its reader"),
        ({"x/0": 5}, "neither data nor"),
        ({"x/0": ["{{u}}/a.nc"]}, "template 'u'"),
        ({"x/0": ["/" * 5000]}, "more than 4096 characters"),
        (generated("{{f()}}", {}, f="{{f()}}"), "more than 8 deep"),
        (generated("{{u}}{{u}}", {}, u="/" * 4000), "more than 4096 characters"),
        (generated("/{{i}}", {"i": {"stop": 10**12}}), "more than 1,000,000 targets"),
        (generated("/{{i}}{{j}}", {"i": {"stop": 2000}, "j": {"stop": 2000}}), "1,000,000"),
        (generated("/{{i}}", {"i": {"stop": 10**30}}), "nor a range"),
        (generated("/{{i}}", {"i": {"stop": 5, "step": 0}}), "nor a range"),
        (generated("{{u}}{{i}}", {"i": {"stop": 10**6}}, u="/" * 4000), "128 MiB of URLs"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_set_that_cannot_be_resolved_says_why(document, why):
    with pytest.raises(BadSet, match=why):
        json_targets(document if isinstance(document, bytes) else encode(document))


def peak_memory_of_refusal(data, why):
    tracemalloc.start()
    try:
        with pytest.raises(BadSet, match=why):
            json_targets(data)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("compress", COMPRESSORS)
def test_decompression_stops_at_the_limit(compress):
    four_gibibytes = compress(b" " * 2**22) * 2**10
    assert peak_memory_of_refusal(four_gibibytes, "larger than 256 MiB") < 1.5 * limits.MAX_BYTES


def test_millions_of_tiny_values_are_refused_unparsed():
    assert peak_memory_of_refusal(b'{"a":[' + b"[]," * 6_000_000 + b"[]]}", "JSON values") < 2**20


@pytest.mark.parametrize(
    ("columns", "targets"),
    [
        ({"path": [URL, None, URL]}, {URL}),
        ({"path": pyarrow.array([URL, None]).dictionary_encode()}, {URL}),
        ({"path": [URL.encode()]}, {URL}),
        ({"path": [None]}, set()),
        ({"raw": [b"inline"]}, set()),
    ],
)
def test_parquet_record_names_its_distinct_paths(columns, targets):
    assert parquet_targets(parquet(**columns)) == targets


@pytest.mark.parametrize(
    ("columns", "why"),
    [
        ({"path": ["{{u}}"]}, "does not define"),
        ({"path": ["{u}a.nc"]}, "does not define"),
        ({"path": [1]}, "not a URL"),
        ({"temperature": [1]}, "no column 'path'"),
        ({"path": pyarrow.nulls(limits.MAX_PARQUET_ROWS + 1)}, "10,000,000 rows"),
    ],
)
def test_parquet_record_that_cannot_be_resolved_says_why(columns, why):
    with pytest.raises(BadSet, match=why):
        parquet_targets(parquet(**columns))


def resolves_or_is_refused(read, data):
    try:
        return all(isinstance(url, str) and "{{" not in url for url in read(data))
    except BadSet:
        return True


WORDS = st.sampled_from(["url", "dimensions", "start", "stop", "step", "i", "u", "/{{i}}{{u}}"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-9, 9) | st.floats() | st.text(max_size=5) | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=8,
)
GENERATORS = st.lists(
    st.fixed_dictionaries({"url": WORDS, "dimensions": st.dictionaries(WORDS, VALUES)}), max_size=2
)
DOCUMENTS = st.fixed_dictionaries(
    {"version": st.just(1) | VALUES},
    optional={"refs": VALUES, "templates": VALUES, "gen": GENERATORS | VALUES},
)
EXPRESSIONS = st.recursive(
    st.sampled_from(["i", "u", "f", "7", "0", "True", "'%02d'", "'{}'", "'a' 'b'", "0x1f", "1.5"]),
    lambda inner: st.builds(
        str.format,
        st.sampled_from(
            [
                *(f"{{}} {sign} {{}}" for sign in ("+", "-", "*", "//", "%", "~", "/", "|", ",")),
                *("({})", "-{}", "f(c={})", "{}|format({})", "{}.format({})", "{}[{}]"),
            ]
        ),
        inner,
        inner,
    ),
    max_leaves=5,
)


@settings(deadline=None)
@given(DOCUMENTS)
def test_any_document_resolves_or_is_refused(document):
    assert resolves_or_is_refused(json_targets, encode(document))


@settings(deadline=None)
@given(EXPRESSIONS)
def test_any_expression_is_refused_or_means_what_it_means_to_fsspec(expression):
    document = generated(f"/{{{{ {expression} }}}}", {"i": [3]}, u="a", f="<{{c}}>")
    try:
        found = json_targets(encode(document))
    except BadSet:
        return
    assert found == targets_according_to_fsspec(document)


@settings(deadline=None)
@given(
    st.sampled_from(
        [
            (parquet_targets, parquet(path=[URL, None, "/a"])),
            (json_targets, encode(generated("{{u}}/{{i}}", {"i": {"stop": 3}}, u=URL))),
            *((json_targets, compress(encode(SET))) for compress in COMPRESSORS),
        ]
    ),
    st.data(),
)
def test_any_damaged_file_resolves_or_is_refused(sample, draws):
    read, data = sample
    at = draws.draw(st.integers(0, len(data) - 1))
    patch = draws.draw(st.binary(max_size=3))
    assert resolves_or_is_refused(read, data[:at] + patch + data[at + (len(patch) or 1) :])


def test_no_damaged_byte_of_a_parquet_file_ends_the_process():
    data = parquet(path=[URL, None, "/a"])
    for at in range(len(data)):
        for byte in (b"\0", b"\2", b"$"):
            assert resolves_or_is_refused(parquet_targets, data[:at] + byte + data[at + 1 :])


def test_a_list_of_sets_names_the_targets_of_them_all():
    def templated(url):
        return {"version": 1, "templates": {"u": url}, "refs": {"x/0": ["{{u}}", 0, 8]}}

    sets = [templated("/a.grib2"), [templated("/b.grib2"), SET["refs"]]]
    assert json_targets(encode(sets)) == {"/a.grib2", "/b.grib2", URL}
