"""The manual's examples run, and its references equal the code."""

import inspect
import json
import re
import shlex
import shutil
import subprocess
import sys
from operator import attrgetter
from pathlib import Path
from typing import get_args, get_origin

import click
import pytest

import testledger
from testledger import limits
from testledger.cli import COMMANDS
from testledger.cli import testledger as command_group
from testledger.intake.hosts import HOSTS
from testledger.settings.loading import setting_types
from tests.builders import ROOT, SAMPLE_RUNS

PAGES = {path.name: path for path in [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]}


def read(name):
    return PAGES[name].read_text("utf-8")


def blocks(name, language):
    return re.findall(rf"^```{language}\n(.*?)^```", read(name), re.DOTALL | re.MULTILINE)


def rows(name):
    return [
        [cell.strip() for cell in line.split("|")[1:-1]] for line in read(name).splitlines() if line.startswith("|")
    ]


def quoted(text):
    return set(re.findall(r"`([^`\n]+)`", text))


def command(name):
    return command_group.get_command(click.Context(command_group), name)


def keys_in(value):
    """At any depth, but for the parts that many documents share."""
    if isinstance(value, dict):
        return set(value).union(*(keys_in(value[key]) for key in value.keys() - {"totals", "stream", "streams"}))
    return set().union(*map(keys_in, value)) if isinstance(value, list) else set()


@pytest.fixture
def results(here):
    shutil.copy(SAMPLE_RUNS / "unit/445/junit.xml", here)


@pytest.mark.parametrize("page", ["README.md", "getting-started.md", "reports.md"])
def test_the_example_commands_run(cli, results, page):
    lines = [line for block in blocks(page, "console") for line in block.splitlines()]
    assert lines
    for line in lines:
        cli(*shlex.split(line.removeprefix("$ testledger"), comments=True))


def test_the_api_example_runs(results):
    (example,) = blocks("api.md", "python")
    said = subprocess.run([sys.executable, "-c", example], capture_output=True, text=True, check=True).stdout
    assert said.startswith("feature_bug ")
    assert said.endswith("Quality gate failed\n")


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "toml")])
def test_the_example_settings_load(here, page):
    for example in blocks(page, "toml"):
        Path("testledger.toml").write_text(example, "utf-8")
        assert testledger.load_settings() != testledger.Settings()


def test_the_command_reference_has_each_flag_of_each_command():
    table = rows("commands.md")
    groups = {row[0]: quoted(row[1]) for row in table if len(row) == 3}
    documented = {
        row[0].strip("`").split()[0]: quoted(row[2]).union(
            *(groups[group] for group in ["every command", *re.findall(r"\w+", row[3])])
        )
        for row in table
        if len(row) == 4 and row[0].startswith("`")
    }
    assert documented == {
        name: {param.opts[-1] for param in command(name).params if isinstance(param, click.Option)} for name in COMMANDS
    }


def test_the_gates_page_explains_each_of_its_flags():
    explained = {re.match(r"`([\w-]+)", row[0])[1] for row in rows("gate.md") if len(row) == 2 and "`" in row[0]}
    rules = {f"--{path[1].replace('_', '-')}" for path, _ in setting_types() if path[0] == "check"}
    assert explained - {"--run-id", "--shard"} == rules


@pytest.mark.parametrize("name", COMMANDS)
def test_each_commands_help_has_examples_that_parse(name):
    examples = re.findall(rf"^ +testledger {name}\b(.*)", command(name).epilog, re.MULTILINE)
    assert examples
    for example in examples:
        command(name).make_context(name, shlex.split(example.partition("   ")[0]))  # A comment may follow.


def test_the_settings_reference_has_each_setting_and_default():
    def table(page, prefix=""):
        start = next(row for row in rows(page) if row[0] == "Setting").index("Default")
        found = [row for row in rows(page) if len(row) == start + 2 and row[0].startswith("`")]
        return {
            prefix + name: row[start] for row in found for name in quoted(row[0]) if re.fullmatch(r"[a-z_.]+", name)
        }

    defaults = table("settings.md") | table("notifications.md") | table("sharepoint.md", "sharepoint.")
    (gate,) = (row[1] for row in rows("settings.md") if row[0] == "`[check]`")
    assert defaults.keys() | {f"check.{name}" for name in quoted(gate)} == {
        ".".join(path) for path, _ in setting_types()
    }
    for name, stated in defaults.items():
        value = attrgetter(name)(testledger.Settings())
        if value in (None, ()) or name == "tabs":
            assert not re.fullmatch("`[^`A-Z]+`", stated), name  # It may still say what stands in, such as a variable.
        else:
            assert stated.lower() == f"`{value}`".lower().replace(".0`", "`"), name
    (tabs,) = (row[2] for row in rows("settings.md") if row[0] == "`tabs`")
    assert quoted(tabs) == set(testledger.Settings().tabs)


def test_the_api_reference_has_each_functions_arguments():
    documented = dict(re.findall(r"^\| `(\w+)\((.*?)\)` \|", read("api.md"), re.MULTILINE))
    functions = {name for name in testledger.__all__ if inspect.isfunction(getattr(testledger, name))}
    assert documented.keys() == functions - {"load_settings"}
    assert {"test_history" if name == "history" else name for name in COMMANDS} <= functions
    for name, arguments in documented.items():
        *own, settings, progress = inspect.signature(getattr(testledger, name)).parameters.values()
        by_keyword = [each.name for each in own if each.kind is each.KEYWORD_ONLY]
        by_position = [each.name for each in own if each.name not in by_keyword]
        assert arguments == ", ".join([*by_position, *(["*", *by_keyword] if by_keyword else [])]), name
        assert (settings.name, progress.name) == ("settings", "progress")


def test_the_api_reference_names_fields_that_results_have():
    for call, returns in [row for row in rows("api.md") if re.fullmatch(r"`\w+\(.*\)`", row[0])]:
        result = inspect.signature(getattr(testledger, call[1:].partition("(")[0])).return_annotation
        (result,) = get_args(result) if get_origin(result) is list else [result]
        assert [name for name in quoted(returns) if not hasattr(result, name)] == [], call


def test_the_limits_table_has_each_limit():
    table = read("inputs.md").partition("## Limits")[2]
    units = {"": 1, "MiB": 1024**2, "GiB": 1024**3}
    figures = re.findall(r"(\d[\d,]*) ?([MG]iB)?", " ".join(re.findall(r"(?m)^\|.*?\|(.*?)\|", table)))
    stated = [int(number.replace(",", "")) * units[unit] for number, unit in figures]
    assert sorted(stated) == sorted(value for name, value in vars(limits).items() if name.startswith("MAX_"))


def test_the_hosts_table_names_variables_that_are_read():
    table = [row for row in rows("inputs.md") if len(row) == 7 and quoted(" ".join(row))]
    assert len(table) == len(HOSTS)
    for row in table:
        (host,) = (host for host in HOSTS if row[0].lower().startswith(host.name))
        assert set(re.findall(r"`([A-Z_\d]+)`", " ".join(row))) <= set(re.findall(r"\w+", repr(host)))


def test_the_data_files_have_the_documented_keys(sample):
    documented = {row[0].strip("`"): quoted(row[1]) for row in rows("json.md") if row[0].startswith("`data/")}
    assert documented.keys() == {f"data/{path.name}" for path in sample.glob("test-site/data/*.json")}
    for file, keys in documented.items():
        content = json.loads((sample / "test-site" / file).read_text("utf-8"))
        assert keys - {"name"} == set(content[0] if isinstance(content, list) else content), file


@pytest.mark.parametrize(
    ("documented", "example"),
    [
        ("history TEST --json", "history test_guest_order --json"),
        ("flaky --json", "flaky --json"),
        ("check --json", "check --run latest --min-pass-rate 50 --json"),
        ("compare A B --format json", "compare v1.3.0 v1.4.0 --format json"),
    ],
)
def test_json_output_has_the_documented_keys(cli, sample, documented, example):
    (keys,) = (quoted(row[1]) for row in rows("json.md") if row[0] == f"`{documented}`")
    lists = quoted(" ".join(re.findall(r"(?m)^\| (.*?) \|", read("commands.md").partition("## Comparing")[2])))
    printed = json.loads(cli(*example.split(), "--archive", sample / "test-archive").stdout)
    assert keys_in(printed) == (keys | lists if "compare" in example else keys)


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    prose = re.sub(r"(?ms)^```.*?^```|`[^`\n]*`", "", read(page))
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = PAGES[page].parent / file if file else PAGES[page]
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8").lower())
            assert anchor in [re.sub(r"[^\w-]", "", heading.replace(" ", "-")) for heading in headings], (file, anchor)


def test_the_readme_is_short_and_lists_every_page():
    assert len(read("README.md").splitlines()) < 150
    assert set(re.findall(r"docs/([\w-]+\.md)", read("README.md"))) == PAGES.keys() - {"README.md", "CHANGELOG.md"}


def test_the_changelog_begins_with_this_version():
    assert re.findall(r"(?m)^## (.*)", read("CHANGELOG.md"))[0] == testledger.__version__
