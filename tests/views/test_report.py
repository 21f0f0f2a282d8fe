"""`reaper report`, in headless Chromium."""

import shlex
import subprocess
import sys

import pytest
from selenium.webdriver import Keys
from selenium.webdriver.support.select import Select

from reaper.errors import ConfigError
from reaper.views.report.prices import parse_price
from tests.support.browsers import chromium, page_of
from tests.support.runs import DAY

HOSTILE = "<!--<script><img src=x onerror=document.title=1>"
ODD_OWNER = "a&b=c #ü+%"
GB = 10**9
RUNS = [
    ("a/old", "ben", 9, 64 * GB),
    ("a/old-2", "ben", 2, 32 * GB),
    ("bench/my run", "benjamin", 9, 16 * GB),
    ("b/" + "long" * 40, ODD_OWNER, 2, 8 * GB),
    ("b/nobody", None, 9, 4 * GB),
]


@pytest.fixture(scope="module")
def browser():
    with chromium() as driver:
        yield driver


@pytest.fixture
def page(browser, tmp_path):
    """Opens a report of RUNS, and gives its URL."""
    path = tmp_path / "report.html"
    path.write_text(page_of(RUNS, parse_price("$1")), encoding="utf-8")
    browser.get(path.as_uri())
    yield path.as_uri()
    assert browser.get_log("browser") == []


def find(browser, selector):
    return browser.find_element("css selector", selector)


def column(browser, name="run"):
    return texts(browser, f"td[data-column={name}]")


def chosen(browser):
    return texts(browser, "option:checked")


def texts(browser, selector):
    script = "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)"
    return browser.execute_script(script, selector)


def test_the_page_shows_space_verdicts_and_cost_with_names_as_text(
    sim, put, cli, configure, tmp_path, browser
):
    sim.server.fill(runs=[("tmp/a/old", 9 * DAY, 3000), ("tmp/b/new", 2 * DAY, 1000)])
    put(sim, "a/old", 9, owner="ana")
    put(sim, "b/new", 2, owner="ben")
    put(sim, f"c/{HOSTILE}", 2, owner="</script><b>", labels={"<i>": "$data"})
    put(sim, "c/broken", 2, "<u>")
    before, page = sim.keys(), tmp_path / "report.html"
    result = cli("report", "-c", configure(sim), "--html", page, "--price", "$0.50")
    assert (result.code, sim.keys()) == (1, before)

    browser.get(page.as_uri())
    assert texts(browser, "section:not([hidden]) > strong") == [
        "4.0 GB",
        "3.0 GB",
        "$2.00",
        "$1.50",
    ]
    assert texts(browser, "#by-owner .name")[:3] == ["ana", "ben", "</script><b>"]
    assert texts(browser, "#by-context .number")[:2] == ["3.0 GB", "1.0 GB"]
    going = browser.find_element("css selector", "#by-age .goes")
    waiting = browser.find_element("css selector", "#by-age .waits")
    assert going.size["width"] / waiting.size["width"] == pytest.approx(3, rel=0.05)
    assert f"c/{HOSTILE}" in texts(browser, "td")
    assert "<u>" in texts(browser, "#problems li")[0]
    assert (texts(browser, "img, b, i, u"), browser.title) == ([], "Reaper report")
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []
    assert browser.get_log("browser") == []

    browser.find_element("id", "price").clear()
    browser.find_element("id", "price").send_keys("2")
    assert texts(browser, "#cost") == ["$8.00"]


def test_each_verdict_is_in_words_with_its_date(browser, page):
    assert column(browser, "verdict")[:2] == ["Expired", "Not due yet"]
    assert column(browser, "goes")[:2] == ["at the next sweep", "after 2027-01-20 08:00 UTC"]


@pytest.mark.parametrize(
    ("typed", "found"),
    [
        (" Ben  EXPIRED ", ["a/old"]),
        ("benj", ["bench/my run"]),
        ("warned", []),
        ("old", ["a/old", "a/old-2"]),
        ("due yet ben", ["a/old-2"]),
        ("s3://scratch/tmp/a/old", ["a/old"]),
        ("'s3a://scratch/tmp/a/old/array/0' ", ["a/old"]),
        ("s3://scratch/tmp/a/", ["a/old", "a/old-2"]),
        ("s3://scratch/tmp/bench/my%20run/", ["bench/my run"]),
        ("s3://scratch/tmp/b/nob", ["b/nobody"]),
        ("s3://scratch/other/a/old", []),
        ("at the next sweep", ["a/old", "bench/my run", "b/nobody"]),
        ("ben after 2027-01-20 08:00 UTC", ["a/old-2"]),
        ("ben expir", ["a/old"]),
        ("16.0 GB 9d unknown", ["bench/my run"]),
        ("ben It goes 7 days after its last write.", ["a/old", "a/old-2"]),
        ("reaper pin 's3://scratch/tmp/bench/my run' --for 30d", ["bench/my run"]),
    ],
)
def test_search(browser, page, typed, found):
    find(browser, "#search").send_keys(typed)
    assert column(browser) == found


def test_filters_are_exact_and_a_link_brings_them_back(browser, page):
    Select(find(browser, "#owner")).select_by_visible_text("ben")
    find(browser, "#legend .goes").click()
    assert (column(browser), texts(browser, "#used")) == (["a/old"], ["64.0 GB"])
    assert browser.current_url == page + "#verdict=goes&owner=ben"
    find(browser, "#clear").click()
    for owner, run in [(ODD_OWNER, RUNS[3][0]), ("(no owner)", "b/nobody")]:
        find(browser, f"#by-owner [title='{owner}'] .bar").click()
        link = browser.current_url
        browser.get("about:blank")
        browser.get(link)
        assert (column(browser), chosen(browser)[0]) == ([run], owner)


def test_the_contexts_follow_the_chosen_owner(browser, page):
    assert texts(browser, "#context option") == ["Any", "a", "b", "bench"]
    Select(find(browser, "#context")).select_by_visible_text("a")
    Select(find(browser, "#owner")).select_by_visible_text("ben")
    assert (texts(browser, "#context option"), chosen(browser)[3]) == (["Any", "a"], "a")
    Select(find(browser, "#owner")).select_by_visible_text("benjamin")
    assert texts(browser, "#context option") == ["Any", "bench"]
    assert column(browser) == ["bench/my run"]
    find(browser, "#clear").click()
    assert texts(browser, "#context option") == ["Any", "a", "b", "bench"]


@pytest.mark.parametrize(
    ("typed", "cost"),
    [
        ("0,023", "$2.85"),
        (" .023 ", "$2.85"),
        ("1500", "$186,000.00"),
        ("0.00001", "$0.0012"),
        ("0,00000001", "< $0.0001"),
        ("0", "$0.00"),
        ("1,500", "-"),
        ("1.000,5", "-"),
    ],
)
def test_a_price_is_read_as_it_was_meant_or_not_at_all(browser, page, typed, cost):
    find(browser, "#price").send_keys(Keys.BACKSPACE, typed)
    assert texts(browser, "#cost") == [cost]
    assert ("Write the price as" in texts(browser, "#saving-detail")[0]) == (cost == "-")


@pytest.mark.parametrize(
    ("keys", "term"),
    [({}, "stays 30 days longer"), ({"max_hold": "14d"}, "lasts at most 14 days")],
)
def test_the_command_in_a_row_keeps_its_run(
    disk, put, cli, configure, tmp_path, browser, keys, term
):
    names = ["a/it's  $HOME `x` $& {}", "a/two\nlines <b>"]
    for name in [*names, "a/unwanted"]:
        put(disk, name, 9)
    put(disk, "b/kept", 9)
    disk.put("b/kept/.reaper-keep")
    config = configure(disk, contact="Help <help@example.org>", **keys)
    assert cli("report", "-c", config, "--html", tmp_path / "r.html").code == 0
    browser.get((tmp_path / "r.html").as_uri())
    [advice] = texts(browser, "#advice li")
    assert term in advice and advice.endswith("ask Help <help@example.org>")
    *commands, _ = sorted(texts(browser, "td code"), key=lambda text: "unwanted" in text)
    assert len(commands) == len(names)
    reaper = f'reaper() {{ {shlex.quote(sys.executable)} -m reaper "$@"; }}'
    subprocess.run(["bash", "-ec", "\n".join([reaper, *commands])], check=True)
    runs = cli("sweep", "-c", config, "--json").json["runs"]
    assert {run["path"] for run in runs if run["reason"] == "pinned"} == {*names, "b/kept"}


def test_a_command_is_copied_whole_and_keeps_its_run_beyond_its_date(browser, page):
    find(browser, "tr:nth-child(2) .command button").click()
    find(browser, "#search").send_keys(Keys.CONTROL, "v")
    pasted = find(browser, "#search").get_property("value")
    assert pasted == "reaper pin s3://scratch/tmp/a/old-2 --for 35d"


def test_a_chart_works_by_keyboard(browser, page):
    find(browser, "#by-age [title='1-3 days']").send_keys(Keys.ENTER)
    assert (len(column(browser)), chosen(browser)[2]) == (2, "1-3 days")
    browser.switch_to.active_element.send_keys(Keys.SPACE)
    assert len(column(browser)) == len(RUNS)


def test_a_damaged_link_shows_what_it_filters_by(browser, page):
    browser.get(page + "#owner=<b>&sort=constructor&page=-9&price=-1&verdict=__proto__&%")
    assert (chosen(browser)[:2], texts(browser, ".shown")[0]) == (["<b>", "__proto__"], "No runs")
    assert (texts(browser, "b"), texts(browser, "#cost")) == ([], ["-"])


def test_after_back_the_figures_agree_with_the_boxes(browser, page):
    def shown():
        boxes = [find(browser, box).get_property("value") for box in ("#search", "#price")]
        return [*boxes, *texts(browser, "#cost"), len(column(browser))]

    find(browser, "#search").send_keys("old")
    find(browser, "#price").send_keys(Keys.BACKSPACE, "2.5")
    browser.get("about:blank")
    browser.back()
    assert shown() == ["old", "2.5", "$240.00", 2]
    browser.back()
    assert shown() == ["old", "1", "$96.00", 2]
    browser.back()
    assert shown() == ["", "1", "$124.00", 5]


def test_a_phone_shows_name_size_and_verdict_together(browser, page):
    screen = {"width": 360, "height": 700, "deviceScaleFactor": 1, "mobile": True}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
    try:
        browser.refresh()
        assert browser.execute_script("return document.documentElement.scrollWidth") == 360
        for name in ("run", "size", "verdict", "goes", "notes"):
            cell = find(browser, f"tr:nth-child(4) td[data-column={name}]")
            assert cell.is_displayed() and cell.rect["x"] + cell.rect["width"] <= 360
    finally:
        browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


def test_the_trash_is_shown_apart_and_flags_can_name_it(disk, put, cli, tmp_path, browser):
    flags = "--older-than", "7d", "--age-from", "mtime", "--trash-for", "3d"
    put(disk, "a/gone", 9)
    assert cli("sweep", disk.url, *flags).code == 0
    put(disk, "a/next", 9)
    assert cli("report", disk.url, *flags, "--html", tmp_path / "r.html").code == 0
    browser.get((tmp_path / "r.html").as_uri())
    assert texts(browser, "#freed-title") == ["The next sweep trashes"]
    assert texts(browser, "#used-detail, #trashed-detail") == ["1 run, 5 objects"] * 2
    find(browser, "#search").send_keys(f"file://{disk.url}/a/gone")
    assert column(browser, "verdict") == ["In the trash"]
    assert column(browser, "goes")[0].startswith("for good after 20")
    assert column(browser, "notes") == [f"reaper restore {disk.url}/a/gone"]
    assert "restored for 3d" in cli("explain", f"{disk.url}/a/next", *flags).out


def test_34000_runs_can_be_sorted_searched_and_paged(tmp_path, browser):
    page = tmp_path / "report.html"
    page.write_text(page_of((f"c{n}/run-{n}", None, 2, n) for n in range(34_000)), encoding="utf-8")
    assert page.stat().st_size < 4e6

    browser.get(page.as_uri())
    assert len(texts(browser, "*")) < 2500
    assert column(browser)[0] == "c33999/run-33999"
    find(browser, "#sort-run").click()
    find(browser, "#below [data-step='1']").click()
    assert column(browser)[0] == "c100/run-100"
    assert browser.execute_script("return document.activeElement.id") == "table"
    find(browser, "#search").send_keys("RUN-2345 c23456")
    assert column(browser) == ["c23456/run-23456"]


@pytest.mark.parametrize(
    ("text", "price"),
    [
        ("0.023", (0.023, "", "GB", 10**9)),
        ("€20/TB", (20, "€", "TB", 10**12)),
        ("0,023 €", (0.023, "€", "GB", 10**9)),
        (".02 USD / GiB", (0.02, "USD", "GiB", 2**30)),
    ],
)
def test_prices(text, price):
    assert parse_price(text) == price


@pytest.mark.parametrize("text", ["1,500", "¥12,000/TB", "1,500.25", "-1", "cheap"])
def test_an_unclear_price_is_refused(text):
    with pytest.raises(ConfigError, match="is not a price"):
        parse_price(text)
