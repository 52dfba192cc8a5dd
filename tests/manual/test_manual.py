"""The manual's examples run, and its references equal the code."""

import inspect
import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import click
import pytest

import testledger
from testledger import limits
from testledger.cli import COMMANDS
from testledger.cli import testledger as command_group
from testledger.intake.hosts import HOSTS
from testledger.settings.loading import setting_types
from tests.builders import ROOT, SAMPLE_RUNS

PAGES = {path.name: path for path in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}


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


@pytest.fixture
def results(here):
    shutil.copy(max(SAMPLE_RUNS.glob("unit/*/junit.xml")), here)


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
    assert said.endswith("The gate says no\n")


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "toml")])
def test_the_example_settings_load(here, page):
    for example in blocks(page, "toml"):
        Path("testledger.toml").write_text(example, "utf-8")
        assert testledger.load_settings() != testledger.Settings()


def test_the_command_reference_has_each_flag_of_each_command():
    table = rows("commands.md")
    groups = {row[0]: quoted(row[1]) for row in table if len(row) == 2}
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


@pytest.mark.parametrize("name", COMMANDS)
def test_each_commands_help_has_examples_that_parse(name):
    examples = re.findall(rf"^ +testledger {name}\b(.*)", command(name).epilog, re.MULTILINE)
    assert examples
    for example in examples:
        command(name).make_context(name, shlex.split(example))


def test_the_settings_reference_has_each_setting_and_default():
    defaults = {row[0].strip("`"): row[1] for row in rows("settings.md") if row[0].startswith("`")}
    paths = [path for path, _ in setting_types()]
    assert defaults.keys() == {".".join(path) for path in paths if path[0] not in ("check", "sharepoint")}
    assert {path[1] for path in paths if path[0] == "check"} <= quoted(read("settings.md"))
    assert {path[1] for path in paths if path[0] == "sharepoint"} <= quoted(read("sharepoint.md"))
    for name, stated in defaults.items():
        value = testledger.Settings()
        for key in name.split("."):
            value = getattr(value, key)
        if value in (None, ()) or name == "tabs":
            assert not quoted(stated), name
        else:
            assert stated.lower() == f"`{value}`".lower().replace(".0`", "`"), name


def test_the_api_reference_has_each_functions_arguments():
    documented = dict(re.findall(r"^\| `(\w+)\((.*?)\)` \|", read("api.md"), re.MULTILINE))
    signatures = {name: inspect.signature(getattr(testledger, name)).parameters for name in COMMANDS}
    assert documented == {name: ", ".join(list(parameters)[:-2]) for name, parameters in signatures.items()}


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
    for file, keys in [row for row in rows("site.md") if row[0].startswith("`data/")]:
        content = json.loads((sample / "test-site" / file.strip("`")).read_text("utf-8"))
        assert quoted(keys) - {"name"} == set(content[0] if isinstance(content, list) else content)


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
    assert set(re.findall(r"docs/([\w-]+\.md)", read("README.md"))) == PAGES.keys() - {"README.md"}
