import pytest
from hypothesis import given
from hypothesis import strategies as st

from testledger.history.modules import Modules
from testledger.model import Status, TestResult
from testledger.settings.schema import ModuleRule


def module_of(suite="", file="", name="works", rules=(), **fields):
    return Modules(rules).of(TestResult(name, Status.PASSED, suite, file=file, **fields))


@pytest.mark.parametrize(
    ("suite", "file", "module"),
    [
        ("tests.billing.test_tax", "", "billing"),
        ("tests.unit.billing.test_tax.TestRounding", "", "billing"),
        ("tests.test_tax.TestRounding", "", "tax"),
        ("shop.billing.tests.test_tax", "", "billing"),
        ("tests/billing/test_tax.py > TestRounding", "", "billing"),
        ("", "tests/test_tax.py", "tax"),
        ("", "C:\\agent\\7\\s\\tests\\billing\\test_tax.py", "billing"),
        ("com.acme.billing.TaxTest", "", "billing"),
        ("com.acme.shop.billing.TaxTest$Rounding", "", "billing"),
        ("com.acme.billing.service.TaxServiceTest", "", "billing"),
        ("io.github.someone.billing.TaxTest", "", "billing"),
        ("com.acme.TaxIT", "", "Tax"),
        ("", "src/test/kotlin/com/acme/billing/TaxTest.kt", "billing"),
        ("Acme.Shop.Tests.Billing.TaxTests", "", "Billing"),
        ("Acme.Billing.UnitTests.TaxTests", "", "Billing"),
        ("Acme.Billing.Tests.TaxTests", "", "Billing"),
        ("Shop.Tests.TaxTests", "", "Tax"),
        ("Tests\\Unit\\Billing\\TaxTest", "", "Billing"),
        ("src/billing/__tests__/tax.test.ts > rounding", "", "billing"),
        ("rounding", "/home/ci/work/shop/packages/billing/src/tax.spec.tsx", "billing"),
        ("chromium > checkout.spec.ts > paying", "checkout.spec.ts", "checkout"),
        ("", "cypress/e2e/login.cy.js", "login"),
        ("Shopping cart > when empty", "", "Shopping cart"),
        ("GET /users > paging", "", "GET /users"),
        ("github.com/acme/shop/v2/internal/billing/tax", "", "billing"),
        ("github.com/acme/shop", "", "shop"),
        ("github.com/acme/shop/v5", "", "shop"),
        ("Invoice#total", "./spec/billing/invoice_spec.rb", "billing"),
        ("Shop > Billing > Tax", "shop/billing/tax.robot", "Billing"),
        ("Paying by card", "features/checkout/card.feature", "checkout"),
        ("Paying by card", "features/card.feature", "card"),
        ("Auth / Log in", "", "Auth"),
        ("", "", "Other"),
    ],
)
def test_usual_layouts(suite, file, module):
    assert module_of(suite, file) == module


def test_rust_names_hold_the_module():
    assert module_of("shop", name="billing::tax::tests::rounds") == "billing"
    assert module_of("shop", name="tests::rounds") == "shop"


def test_a_file_known_only_from_a_failure_does_not_move_the_test():
    assert module_of("Cart", "shop.js") == module_of("Cart")


def test_a_stated_module_beats_the_default_and_settings_beat_both():
    assert module_of("tests.billing.test_tax", module="money") == "money"
    rules = [ModuleRule("*.cart.*", "Basket"), ModuleRule("*test_tax", "Finance")]
    assert module_of("tests.billing.test_tax", module="money", rules=rules) == "Finance"


@pytest.mark.parametrize(
    ("name", "suite", "module"),
    [
        ("Solver:sparse", "", "Solver"),
        ("Solver:sparse", "Solver:sparse", "Solver"),
        ("SolverTest.inverts", "", "Solver"),
        ("loads config.json", "", "Other"),
        ("unit:parses", "", "Other"),
    ],
)
def test_a_name_s_prefix_serves_where_there_is_no_suite(name, suite, module):
    assert module_of(suite, name=name) == module


@pytest.mark.parametrize("suite_is_name", [True, False])
def test_hundreds_of_lone_tests_are_grouped_by_their_first_word(suite_is_name):
    names = [f"test_{area}_case{at}" for area in ("mesh", "solver") for at in range(100)] + ["lonely"]
    tests = [TestResult(name, Status.PASSED, name if suite_is_name else "") for name in names]
    sizes = {module: len(own) for module, own in Modules().grouped(tests).items()}
    assert sizes == {"mesh": 100, "solver": 100, "Other": 1}


PIECES = st.lists(st.sampled_from([*"./\\: >(_$", "::", " > ", "com", "tests", "Test", "a", "src", ".py", "é"]))


@given(PIECES.map("".join), PIECES.map("".join), PIECES.map("".join))
def test_any_test_has_a_module(suite, file, name):
    assert module_of(suite, file, name)
