from pathlib import Path

import pytest

from testledger.errors import LedgerError
from testledger.intake.sources import current_versions
from testledger.masking import Masker
from testledger.readers.ronsel import flow_as_written
from testledger.settings import Settings
from tests.intake.making import native, one, write

ROOT = Path("code")
FILES = (
    *("tests/billing/test_tax.py", "tests/shipping/test_tax.py", "billing.py", "web/Cart.php", "web/src/a.spec.ts"),
    *("api/src/test/java/com/acme/CartTest.java", "Shop.Tests/OrderTests.cs", "node_modules/x/src/a.spec.ts"),
)
flow_version = Masker(Settings().masking, {}).flow_version


def stamped(*tests):
    write("r.json", native(*({"name": "a", **test} for test in tests)))
    return one("r.json", settings=Settings(source_root=ROOT)).tests


@pytest.mark.parametrize(
    ("test", "file"),
    [
        ({"suite": "tests.billing.test_tax.TestVat"}, FILES[0]),
        ({"file": "D:\\a\\shop\\tests\\shipping\\test_tax.py"}, FILES[1]),
        ({"suite": "src/a.spec.ts > Cart"}, FILES[4]),
        ({"suite": "com.acme.CartTest$WhenEmpty"}, FILES[5]),
        ({"suite": "Shop.Tests.Orders.OrderTests"}, FILES[6]),
        ({"suite": "test_tax"}, None),
        ({"suite": "billing.test_gone"}, None),
        ({"suite": "Cart"}, None),
        ({"file": "../outside.py"}, None),
        ({"file": "link.py"}, None),
    ],
)
def test_finding_the_source_file(test, file):
    for each in (*FILES, "../outside.py"):
        write(ROOT / each, each)
    (ROOT / "link.py").symlink_to("../outside.py")
    (result,) = stamped(test)
    assert (result.file if result.version else None) == file


def test_only_an_edited_file_changes_version_and_a_stated_version_is_left_alone():
    for name in "ab":
        write(ROOT / f"{name}.py", "one\ntwo\n")
    tests = stamped({"file": "a.py"}, {"file": "b.py"}, {"file": "b.py", "version": "v3"})
    write(ROOT / "a.py", "one\r\ntwo\r\n")
    write(ROOT / "b.py", "edited")
    today = current_versions([(str(n), t.suite, t.file, t.version) for n, t in enumerate(tests)], ROOT, flow_version)
    assert [today.get(str(n), test.version) == test.version for n, test in enumerate(tests)] == [True, False, True]
    assert tests[2].version == "v3"


def test_a_flow_is_versioned_by_its_document():
    text = "# Pay\n\n```step\napplication: shop\nmethod: pay\n```\n"
    stored = flow_version(flow_as_written(text, "checkout/pay.md"))
    tests = [("flow", "", "checkout/pay.md", stored), ("stated", "", "checkout/pay.md", "v3")]
    write(ROOT / "test-runs/1/checkout/pay.md", text)
    write(ROOT / "flows/checkout/pay.md", text.replace("\n", "\r\n"))
    assert current_versions(tests, ROOT, flow_version) == {"flow": stored}
    write(ROOT / "flows/checkout/pay.md", text.replace("method: pay", "method: refund"))
    assert current_versions(tests, ROOT, flow_version)["flow"] != stored


def test_a_missing_source_root_is_refused():
    with pytest.raises(LedgerError, match="source root code"):
        stamped({})
