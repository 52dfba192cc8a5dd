"""A secret in every field of every input format reaches no file and no terminal."""

import gzip
import json
import re
import shutil
from email import message_from_bytes
from pathlib import Path

import arro3.io
import pytest

from testledger.errors import LedgerError
from testledger.readers import allure, read_file, ronsel
from tests.conftest import run_testledger
from tests.readers import api_reports as reports
from tests.readers import json_samples as samples
from tests.readers import test_apidog, test_newman

ROOT = Path(__file__).parents[2]
MARK = "Hq2mWv81xLr0"
# Where a field ends, in each syntax.
FIELD_ENDS = {
    ".json": r'"(?:[^"\\]|\\.)*(?=")(?P<end>)"(?!:)|"(?:[^"\\]|\\.)*":',
    ".xml": r'="[^"]*(?P<end>)"|[^>\s](?P<text>)(?=\s*(?:</|\]\]>))',
    ".tap": r"(?m).(?P<end>)$",
}
FIELD_ENDS |= {".trx": FIELD_ENDS[".xml"], ".md": FIELD_ENDS[".tap"]}


def write_inputs(folder):
    failure = reports.failure("A", reports.assertion_error())
    sent = reports.execution("A", assertions=[{"assertion": "status is 200", "error": failure["error"]}])
    documents = samples.REPORTS | {
        "newman": test_newman.report([sent], [failure], variables=[{"key": "host", "value": "shop.test"}]),
        "apidog": test_apidog.report(test_apidog.ONCE, [failure]),
    }
    texts = {f"{name}/results.json": json.dumps(document) for name, document in documents.items()}
    texts["go/results.json"] = samples.stream(*samples.GO_EVENTS)
    texts["allure/u1-result.json"] = json.dumps(samples.ALLURE_RESULT)
    texts["jest/run.json"] = json.dumps(dict.fromkeys(["branch", "commit", "environment", "kind", "build"], "x"))
    for path in (ROOT / "tests/fixtures/markup").iterdir():
        texts[f"{path.name.replace('.', '-')}/{path.name}"] = path.read_text("utf-8")
    for name, text in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, "utf-8")
    shutil.copytree(max((ROOT / "sample_runs/e2e").iterdir()), folder / "ronsel")


def outline(path, folder):
    """What planting must leave as it was, or the refusal."""
    try:
        if folder.name in ("ronsel", "allure"):
            run = {"ronsel": ronsel, "allure": allure}[folder.name].read(folder, "results")
        else:
            run = read_file(path, "results")
    except LedgerError as refusal:
        assert MARK not in str(refusal)
        return None
    return run and (run.formats, run.crashed, [(test.status, len(test.steps)) for test in run.tests])


def plant(path, folder):
    """Add a different token to each field that can take one and still be read the same."""
    text = path.read_text("utf-8")
    before = outline(path, folder)
    ends = [match.end(match.lastgroup) for match in re.finditer(FIELD_ENDS[path.suffix], text) if match.lastgroup]
    for end in reversed(ends):
        planted = f"{text[:end]} {'gh' + 'p_'}{MARK}{end:024}{text[end:]}"
        path.write_text(planted, "utf-8")
        if outline(path, folder) == before:
            text = planted
    path.write_text(text, "utf-8")
    return before and before[0], text.count(MARK)


def decoded(path):
    content = path.read_bytes()
    if content.startswith(b"PAR1"):
        return repr([column.to_pylist() for column in arro3.io.read_parquet(path).read_all().columns]).encode()
    if path.suffix == ".eml":
        return content + b"".join(part.get_payload(decode=True) or b"" for part in message_from_bytes(content).walk())
    return gzip.decompress(content) if path.suffix == ".gz" else content


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    root = tmp_path_factory.mktemp("planted")
    write_inputs(root)
    formats = set()
    for folder in root.iterdir():
        for path in folder.rglob("*.*"):
            if folder.name != "ronsel" or path.name in ("run.json", "refund.md"):
                read_as, planted = plant(path, folder)
                assert planted >= 3, path
                formats.update(read_as or ())
    assert len(formats) == 22
    return root


def test_nothing_written_holds_a_planted_secret(inputs, tmp_path):
    said = run_testledger("build", inputs, "--each", "--verbose", cwd=tmp_path).said
    assert "(rule: vendor token)" in said
    for form in ("html", "md", "eml", "json", "ctrf", "junit"):
        said += run_testledger("report", inputs, "--each", "--format", form, "-o", form, cwd=tmp_path).said
    said += run_testledger("digest", "--since", "9999d", "-o", "digest.html", cwd=tmp_path).said
    said += run_testledger("runs", cwd=tmp_path).said
    said += run_testledger("check", inputs, "--one-run", cwd=tmp_path, expect=1).said
    assert MARK.lower() not in said.lower()

    written = {path.relative_to(tmp_path): decoded(path) for path in tmp_path.rglob("*") if path.is_file()}
    assert [
        path for path, content in written.items() if MARK.lower().encode() in bytes(path).lower() + content.lower()
    ] == []
    for place in ("test-archive", "test-site", "html", "md", "eml", "json", "ctrf", "junit"):
        assert sum(b"masked" in content for path, content in written.items() if path.parts[0] == place) >= 22, place
