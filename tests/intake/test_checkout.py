import pytest

from tests.intake.making import native, one, write


def results(path, file):
    return write(path, native({"name": file, "file": file}))


@pytest.fixture(autouse=True)
def monorepo(in_a_project):
    for path in (".git/HEAD", "web/e2e/pay.spec.js", "admin/e2e/pay.spec.js", "api/tests/test_a.py", "top_test.go"):
        write(path)


@pytest.mark.parametrize(
    ("path", "file", "expected"),
    [
        ("web/out/r.json", "e2e/pay.spec.js", "web"),
        ("web/out/r.json", "pay.spec.js", "web/e2e"),
        ("web/out/r.json", "web/e2e/pay.spec.js", None),
        ("out/r.json", "tests/test_a.py", "api"),
        ("out/r.json", "e2e/pay.spec.js", None),
        ("web/r.json", "e2e/gone.spec.js", None),
    ],
)
def test_the_source_folder_is_where_the_files_are(path, file, expected):
    assert one(results(path, file)).info.source_folder == expected


def test_the_working_folder_counts_too(monkeypatch):
    results("out/r.json", "e2e/pay.spec.js")
    monkeypatch.chdir("admin")
    assert one("../out").info.source_folder == "admin"


def test_results_of_several_packages_carry_their_folders_in_their_files():
    run = one(results("a.json", "top_test.go"), results("web/r.json", "e2e/pay.spec.js"))
    assert (run.info.source_folder, [test.file for test in run.tests]) == (None, ["top_test.go", "web/e2e/pay.spec.js"])
