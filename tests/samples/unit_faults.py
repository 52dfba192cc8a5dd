"""What goes wrong in the unit tests. Each function gives the fault as one test meets it."""

from tests.samples.pytest_output import Fault, Frame

SCREENSHOT = "screenshots/summary_page.png"
LOGIN_LOG = (
    "INFO     shop.db:engine.py:31 connecting to postgresql://shop:fake-db-password-for-samples@db.shop.test/shop\n"
    "DEBUG    shop.accounts:login.py:58 issued session_token=fake-session-token-for-samples"
)


def _in_test(test, *lines, fixtures=""):
    file, name, _, line = test
    function = name.partition("[")[0]
    code = "\n    ".join((f"def {function}({fixtures}):", *lines))
    return Frame(f"tests/{file.replace('.', '/')}.py", line, function, code)


def missing_currency(test, random):
    order = f"ord-{random.randrange(40000, 49999)}"
    charge = (
        "def build_charge(order, method):\n"
        "    totals = order.totals.as_dict()\n"
        '    return Charge(totals["amount"], totals["currency"], method)'
    )
    frames = (
        _in_test(test, "cart.add(TEAPOT, quantity=2)", "order = place_order(cart, method)", fixtures="cart, method"),
        Frame("shop/checkout/orders.py", 74, "place_order", "charge = build_charge(order, method)"),
        Frame("shop/checkout/payment.py", 118, "build_charge", charge),
    )
    log = (
        f"INFO     shop.checkout:orders.py:61 placing {order} with 2 items\n"
        "DEBUG    shop.checkout:gateway.py:40 POST https://pay.shop.example/v2/sessions "
        "headers={'Authorization': 'Bearer fake-gateway-token-for-samples'}\n"
        f"ERROR    shop.checkout:orders.py:79 {order} was rolled back"
    )
    if test[1] != "test_summary_page":
        return Fault("KeyError: 'currency'", frames, log)
    out = (
        "\x1b[32mGET\x1b[0m  /checkout          \x1b[32m200\x1b[0m \x1b[2m31 ms\x1b[0m\n"
        "\x1b[33mPOST\x1b[0m /checkout/confirm  \x1b[1;31m500 Internal Server Error\x1b[0m \x1b[2m12 ms\x1b[0m\n"
        f"[[ATTACHMENT|{SCREENSHOT}]]\n"
    )
    return Fault("KeyError: 'currency'", frames, log, out)


def tax_rounded_down(test, random):
    tax = {"DE": 3.80, "ES": 4.20, "FR": 4.00, "IE": 4.60, "NL": 4.20}[test[1][-3:-1]]
    right, wrong = f"{tax:.2f}", f"{tax - 0.01:.2f}"
    error = (
        f"AssertionError: assert 'Net 19.99\\nVAT {wrong}' == 'Net 19.99\\nVAT {right}'\n"
        f"  \n    Net 19.99\n  - VAT {right}\n  + VAT {wrong}"
    )
    lines = 'invoice = invoice_for("19.99", country)', "assert invoice.tax_summary() == expected"
    return Fault(error, (_in_test(test, *lines, fixtures="country, expected")._replace(line=21),))


def carrier_down(test, random):
    port = random.randrange(32768, 60999)
    connect = "def connect(self):\n    self.socket = socket.create_connection(self.address, timeout=5)"
    frames = (
        Frame("tests/shipping/conftest.py", 19, "carrier", "@pytest.fixture\ndef carrier():\n    client.connect()"),
        Frame("shop/shipping/carrier.py", 42, "connect", connect),
    )
    error = f"ConnectionRefusedError: [Errno 111] Connection refused: carrier.shop.test:{port}"
    return Fault(error, frames, in_setup=True)


def reservation_race(test, random):
    lines = "stock.reserve(TEAPOT, seconds=0.1)", "time.sleep(0.1)", 'assert stock.state(TEAPOT) == "available"'
    error = "AssertionError: assert 'reserved' == 'available'\n  \n  - available\n  + reserved"
    log = f"DEBUG    shop.inventory:sweeper.py:27 sweep began {random.randrange(101, 140)} ms after the reservation"
    return Fault(error, (_in_test(test, *lines, fixtures="stock"),), log)


def gift_card_overdrawn(test, random):
    spend = "def spend(self, amount):\n    if amount > self.balance:\n        raise Overdrawn(amount, self.balance)"
    frames = (
        _in_test(test, "gift_card.pay(order)", fixtures="gift_card, order"),
        Frame("shop/billing/gift_cards.py", 53, "spend", spend),
    )
    return Fault("shop.billing.errors.Overdrawn: cannot take 42.50 from a balance of 25.00", frames)
