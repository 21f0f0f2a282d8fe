"""The fast parser agrees with a real one, or stands back."""

from unittest.mock import patch
from urllib.parse import quote, quote_plus
from xml.etree import ElementTree
from xml.sax.saxutils import escape

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reaper.stores.limiter import Transient
from reaper.stores.s3 import documents as s3xml

NAMES = st.text(st.characters(exclude_categories=["Cs", "Cc", "Cn"]), min_size=1, max_size=9)
SPELLINGS = {
    "url": [quote, quote_plus],
    "": [escape, lambda k: "".join(f"&#{ord(c)};" for c in k), lambda k: f"<![CDATA[{k}]]>"],
}
EXTRAS = [
    "<StorageClass>STANDARD</StorageClass>",
    "<Owner><ID>02d6</ID><DisplayName>minio</DisplayName></Owner>",
    "<ChecksumAlgorithm>CRC32</ChecksumAlgorithm>",
    "<Other><Key>decoy</Key></Other>",
    "<!-- <Key>decoy</Key> -->",
    "\n  ",
]


def parse_fully(body):
    with patch.object(s3xml, "lift_rows", lambda *_: None):
        return s3xml.parse_listing(body, "tmp/")


@st.composite
def listings(draw):
    """A reply, and the keys and sizes that it says."""
    keys = sorted(draw(st.sets(NAMES.filter(lambda name: "]]>" not in name), max_size=5)))
    encoding = draw(st.sampled_from(list(SPELLINGS)))
    spell = draw(st.sampled_from(SPELLINGS[encoding]))
    mark = draw(st.sampled_from(["&quot;", "&#34;", '"', ""]))
    usual, shared = draw(st.booleans()), draw(st.lists(st.sampled_from(EXTRAS), max_size=2))
    rows = []
    for size, key in enumerate(keys):
        fields = [
            f"<Key>{spell('tmp/' + key)}</Key>",
            f"<LastModified>2026-01-0{size + 1}T00:00:00.500Z</LastModified>",
            f"<ETag>{mark}abc-{size}{mark}</ETag>",
            f"<Size>{size}</Size>",
            *shared,
        ]
        rows.append(
            f"<Contents>{''.join(fields if usual else draw(st.permutations(fields)))}</Contents>"
        )
    rows += ["<IsTruncated>false</IsTruncated>", f"<EncodingType>{encoding}</EncodingType>"]
    inner = "".join(rows if draw(st.booleans()) else draw(st.permutations(rows)))
    return f'<ListBucketResult xmlns="urn:s3">{inner}</ListBucketResult>'.encode(), keys


@settings(max_examples=500, deadline=None)
@given(listings())
def test_any_order_and_escaping_gives_what_was_said(listing):
    body, keys = listing
    page = s3xml.parse_listing(body, "tmp/")
    assert (page.files.keys, page.files.sizes) == (keys, list(range(len(keys))))
    assert page == parse_fully(body)


@settings(max_examples=1000, deadline=None)
@given(listings(), st.data())
def test_mangled_reply_is_refused_or_read_as_a_real_parser_reads_it(listing, data):
    body = listing[0]
    for _ in range(data.draw(st.integers(1, 2))):
        at = data.draw(st.integers(0, len(body)))
        junk = st.sampled_from([b"<!--", b"-->", b"<a>", b"</a>", b"&", b"\r", b"\xff", b"<?"])
        body = (
            body[:at]
            + data.draw(junk | st.binary(max_size=2))
            + body[at + data.draw(st.integers(0, 9)) :]
        )
    try:
        page = s3xml.parse_listing(body, "tmp/")
    except Transient:
        return
    assert page == parse_fully(body)


@given(listings(), st.data())
def test_cut_off_reply_is_never_a_short_listing(listing, data):
    with pytest.raises(Transient):
        s3xml.parse_listing(listing[0][: data.draw(st.integers(0, len(listing[0]) - 1))], "tmp/")


def test_error_inside_a_200_is_not_an_empty_listing():
    with pytest.raises(Transient):
        s3xml.parse_listing(b"<Error><Code>InternalError</Code></Error>", "")


@pytest.mark.parametrize("site", ["sim", "minio"], indirect=True)
def test_real_replies_take_the_fast_path(site):
    site.put_many({"a b/é+%": b"12", "c": b""})
    bodies = []
    site.client.meta.events.register(
        "before-parse.s3.*", lambda response_dict, **_: bodies.append(response_dict["body"])
    )
    site.client.list_objects_v2(Bucket=site.bucket)
    assert s3xml.lift_rows(bodies[0])
    assert s3xml.parse_listing(bodies[0], "tmp/").files.keys == ["a b/é+%", "c"]


@given(st.lists(NAMES, min_size=1, max_size=5), NAMES)
def test_delete_request_names_exactly_its_keys(keys, root):
    tree = ElementTree.fromstring(s3xml.delete_request(keys, root))
    assert [key.text for key in tree.iterfind("{*}Object/{*}Key")] == [root + k for k in keys]


@pytest.mark.parametrize("key", ["a//b", "a/./b", "a/.", "a\tb", "a\x7f", "é\n", "é\x85", "\udc80"])
def test_key_that_a_server_would_change_goes_in_no_batch(key):
    ordinary = ["tmp/", "a/.zarray", "a/b.", "é/<&>", "a b/"]
    assert s3xml.batch_safe(ordinary)
    assert not s3xml.batch_safe([*ordinary, key])
    assert not s3xml.batch_safe([key, *ordinary])
