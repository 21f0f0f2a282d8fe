"""The manual against the code: its keys, flags, samples and links."""

import re
import tomllib

import pytest
from typer.main import get_command

from reaper.cli import app
from reaper.config.kinds import Declaration
from reaper.config.loading import config_from_mapping
from reaper.config.settings import Config, Listener, Root
from reaper.kinds.catalog import SHIPPED
from reaper.model.budgets import Budget
from reaper.model.rules import Match, Rule, SweepCap
from tests.support.programs import CHECKOUT

DOCS = CHECKOUT / "docs"
MANUAL = [CHECKOUT / "README.md", *sorted(DOCS.glob("*.md"))]
COMMANDS = get_command(app).commands
FLAG = r"--[a-z][a-z-]*"
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.S | re.M)
each_page = pytest.mark.parametrize("page", MANUAL, ids=lambda page: page.name)


def sections(page):
    """The text under each heading, without its code blocks."""
    parts = re.split(r"(?m)^#+ (.*)\n", BLOCK.sub("", page.read_text()))
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def rows(page, heading):
    """The cells of the first table under a heading."""
    table = re.search(r"(?m)(^\|.*\n)+", sections(DOCS / page)[heading])[0]
    return [line.split("|")[1:-1] for line in table.splitlines()[2:]]


def names(page, heading):
    return {name for row in rows(page, heading) for name in re.findall(r"`(\w+)`", row[0])}


def flags(command):
    spellings = (word for one in COMMANDS[command].params for word in one.opts + one.secondary_opts)
    return {word for word in spellings if word.startswith("--")}


def blocks(page, language):
    return [text for found, text in BLOCK.findall(page.read_text()) if found == language]


def leads_somewhere(start, link):
    path, _, anchor = link.partition("#")
    target = start.parent / path if path else start
    if not (anchor and target.is_file()):
        return target.exists()
    slugs = (re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in sections(target))
    return anchor in slugs


@pytest.mark.parametrize(
    ("model", "page", "heading"),
    [
        (Config, "configuration.md", "Top level"),
        (Root, "configuration.md", "`[[roots]]`"),
        (Rule, "configuration.md", "`[[roots.rules]]`"),
        (Match, "configuration.md", "`match`"),
        (SweepCap, "configuration.md", "`max_per_sweep`"),
        (Budget, "budgets.md", "Budgets"),
        (Declaration, "kinds.md", "Declaring a kind"),
    ],
)
def test_a_table_has_exactly_the_keys_that_exist(model, page, heading):
    keys = {field.alias or name for name, field in model.model_fields.items()}
    # Reaper copies that one into each root from [kinds.NAME].
    assert names(page, heading) == keys - {"declared_kinds"}


def test_the_row_of_metrics_has_its_keys():
    [row] = (row for row in rows("configuration.md", "Top level") if row[0] == " `metrics` ")
    assert set(re.findall(r"`(\w+)`", row[-1])) == set(Listener.model_fields)


def test_every_shipped_kind_is_listed():
    assert names("kinds.md", "Shipped kinds") == set(SHIPPED)


def test_every_command_has_a_section():
    assert set(sections(DOCS / "commands.md")) - {"Commands", "Shared flags"} == set(COMMANDS)


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_has_exactly_the_flags_that_the_reference_gives(command):
    shared = (row[0] for row in rows("commands.md", "Shared flags") if command in words(row[1]))
    text = "".join([sections(DOCS / "commands.md")[command], *shared])
    assert set(re.findall(f"`({FLAG})", text)) == flags(command)


def words(cell):
    return cell.replace(",", " ").split()


@pytest.mark.parametrize("heading", ["`[[roots]]`", "`[[roots.rules]]`"])
def test_the_flag_beside_a_key_sets_that_key(heading):
    table = rows("configuration.md", heading)
    shown = {row[0].strip(" `"): set(re.findall(FLAG, row[1])) for row in table}
    real = {one.name: {*one.opts, *one.secondary_opts} for one in COMMANDS["sweep"].params}
    assert shown == {key: real.get(key, set()) for key in shown}


@each_page
def test_examples_use_flags_that_exist(page):
    calls = re.findall(r"(?:reaper|as_service) ([a-z]+)( [^`#\n]*)", page.read_text())
    for command, rest in calls:
        if command in COMMANDS:
            assert set(re.findall(FLAG, rest.partition(" -- ")[0])) <= flags(command), rest


@each_page
def test_examples_of_a_root_are_accepted(page, monkeypatch):
    monkeypatch.setenv("ADMINS_SLACK_URL", "json://127.0.0.1/")
    for document in map(tomllib.loads, blocks(page, "toml")):
        if "roots" in document:
            config_from_mapping(document)


@pytest.mark.parametrize("page", [*MANUAL, CHECKOUT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https://)([^)]*)\)", page.read_text())
    assert [link for link in links if not leads_somewhere(page, link)] == []


def test_the_readme_leads_to_every_page():
    linked = set(re.findall(r"\]\(docs/([\w-]+\.md)", MANUAL[0].read_text()))
    assert linked == {page.name for page in MANUAL[1:]}


def test_pages_that_other_files_name_exist():
    folders = (CHECKOUT / name for name in ("reaper", "config", "systemd", "bench", "tests/guest"))
    files = (path for folder in folders for path in folder.rglob("*") if path.is_file())
    for path in (path for path in files if path.suffix != ".pyc"):
        for link in re.findall(r"docs/[\w-]{2,}\.md(?:#[\w-]+)?", path.read_text()):
            assert leads_somewhere(MANUAL[0], link), (path, link)


@each_page
def test_tests_that_a_page_names_exist(page):
    for name in re.findall(r"`((?:tests/[\w/]*)?test_\w+\.py)`", page.read_text()):
        assert (CHECKOUT / name).exists() or (CHECKOUT / "tests/safety" / name).exists(), name


def test_the_page_on_scratch_installs_what_the_guest_does():
    """The guest runs the commands of systemd.md."""

    def commands(page):
        return re.findall(r"(?m)^(?:install |systemd-sysusers).*", (DOCS / page).read_text())

    assert commands("scratch.md") == commands("systemd.md") != []
