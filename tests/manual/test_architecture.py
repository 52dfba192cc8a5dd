import ast
import re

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
