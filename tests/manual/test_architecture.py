import ast
import re
from collections import defaultdict

from tests.builders import ROOT

PACKAGE = ROOT / "src/testledger"


def imported_packages(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            yield from re.findall(r"(?m)^testledger\.(\w+)", "\n".join(prefix + alias.name for alias in node.names))


def test_imports_point_one_way_in_the_documented_order():
    first_cells = re.findall(r"(?m)^\| ((?:`\w+`(?:, )?)+) \|", (ROOT / "docs/architecture.md").read_text("utf-8"))
    order = re.findall(r"\w+", " ".join(first_cells))
    stages = {path: path.relative_to(PACKAGE).parts[0].removesuffix(".py") for path in PACKAGE.rglob("*.py")}
    assert set(order) == set(stages.values()) - {"__init__", "__main__"}
    backwards = [
        f"{path.relative_to(PACKAGE)} imports {imported}"
        for path, stage in stages.items()
        for imported in imported_packages(path)
        if stage in order and order.index(imported) > order.index(stage)
    ]
    assert backwards == []


def test_no_two_classes_share_a_name():
    files = defaultdict(list)
    for path in sorted(PACKAGE.rglob("*.py")):
        for name in re.findall(r"(?m)^ *class (\w+)[(\[:]", path.read_text("utf-8")):
            files[name].append(path.relative_to(PACKAGE).as_posix())
    assert {name: paths for name, paths in files.items() if len(paths) > 1} == {}


def test_the_files_and_names_that_the_page_points_to_exist():
    prose = (ROOT / "docs/architecture.md").read_text("utf-8").partition("## Development")[0]
    paths = re.findall(r"`([\w/]+(?:/|\.py|\.html))`", prose)
    assert [
        path for path in paths if not any((top / path).exists() for top in (ROOT, PACKAGE, ROOT / "templates"))
    ] == []
    words = set(re.findall(r"\w+", "".join(path.read_text("utf-8") for path in PACKAGE.rglob("*.py"))))
    assert set(re.findall(r"`(\w+)`", prose)) - words == set()
