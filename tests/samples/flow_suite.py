"""The shop's end-to-end flows, with the answers that a healthy shop gives."""

from typing import NamedTuple

TOKEN = "fake-access-token-for-samples"
CREDIT_NOTE = "Credit note for order 1042\n2 x Teapot    39.00\nDelivery       3.50\nRefunded      42.50\n"


class Call(NamedTuple):
    prose: str
    description: str
    request: str
    answer: dict
    checked: tuple[str, ...] = ()  # The fields of the answer that the step asserts.
    status: int = 200
    parameters: dict | None = None
    retry: dict | None = None
    enabled: bool = True


class Flow(NamedTuple):
    front: dict
    calls: tuple[Call, ...]
    closing: str = ""


def _about(title, description, *tags, **more):
    return {"title": title, "description": description, "tags": list(tags), **more}


_FLOWS = {
    "accounts/sign-in.md": Flow(
        _about("Sign in and read the profile", "A returning shopper reaches their own account.", "smoke"),
        (
            Call(
                "The shopper is seeded with every deployment, so this flow creates nothing.",
                "Sign in",
                "post /sessions",
                {"access_token": TOKEN, "expires_in": 900},
                ("expires_in",),
                201,
                {"body": {"email": "shopper@shop.example", "password": "fake-password-for-samples"}},
            ),
            Call(
                "The token from the first step must open the profile, and **only** that shopper's.",
                "Read the profile",
                "get /me",
                {"email": "shopper@shop.example", "orders": 3, "feed": f"https://shop.example/feed?token={TOKEN}"},
                ("email",),
                parameters={
                    "headers": {"Authorization": f"Bearer {TOKEN}", "Cookie": "sid=fake-cookie-for-samples"},
                },
            ),
        ),
    ),
    "catalog/browse.md": Flow(
        _about("Browse to a product", "From a category to a product that can be bought.", "smoke"),
        (
            Call(
                "Most visits begin on a category page. *Kitchen* always holds the two seeded products.",
                "List the category",
                "get /categories/kitchen",
                {"name": "Kitchen", "products": ["teapot", "tea-cups"]},
                ("name",),
            ),
            Call(
                "The product page needs a price and stock to show its **Add to cart** button.",
                "Open the teapot",
                "get /products/teapot",
                {"sku": "teapot", "price": 19.5, "currency": "EUR", "in_stock": True},
                ("price", "in_stock"),
            ),
        ),
    ),
    "catalog/price-import.md": Flow(
        _about("Import a price list", "A supplier's price list is applied in the background.", "back-office"),
        (
            Call(
                "The upload only queues the work.",
                "Upload the list",
                "post /imports",
                {"id": "prices", "state": "queued"},
                status=202,
                parameters={"body": {"source": "https://supplier.example/prices.csv"}},
            ),
            Call(
                "A worker usually takes it at once. When it is busy, the step asks again.",
                "Wait for the import",
                "get /imports/prices",
                {"state": "done", "rows": 240},
                ("state",),
                retry={"times": 4, "delay": 500},
            ),
        ),
    ),
    "checkout/guest-order.md": Flow(
        _about("Order as a guest", "The shortest way from an empty cart to an order.", "smoke", "payments"),
        (
            Call(
                "## Fill the cart\n\nTwo teapots stay under the free delivery threshold, so delivery is charged.",
                "Add two teapots",
                "post /cart/items",
                {"subtotal": 39, "delivery": 3.5},
                ("subtotal", "delivery"),
                parameters={"body": {"sku": "teapot", "quantity": 2}},
            ),
            Call(
                "The address service is not in this environment yet, so its step is switched off.",
                "Check the address",
                "post /addresses/check",
                {},
                enabled=False,
            ),
            Call(
                "## Order\n\nPaying on delivery keeps the card gateway out of this flow.",
                "Place the order",
                "post /orders",
                {"number": 1042, "state": "placed", "total": 42.5},
                ("state", "total"),
                201,
                {"body": {"email": "guest@shop.example", "payment": "on_delivery"}},
            ),
        ),
    ),
    "billing/refund.md": Flow(
        _about("Refund a whole order", "A shopper who returns everything gets everything back.", "payments"),
        (
            Call(
                "Order 1042 is seeded as paid and delivered:\n\n"
                "| Line | Amount |\n|---|--:|\n| 2 x Teapot | 39.00 |\n| Delivery | 3.50 |",
                "Register the return",
                "post /orders/1042/returns",
                {"state": "received"},
                ("state",),
                201,
            ),
            Call(
                "When the whole order comes back, **delivery is refunded too**, and the credit note says so.",
                "Ask for the refund",
                "post /orders/1042/refund",
                {"refunded": 42.5, "credit_note": CREDIT_NOTE},
                ("refunded", "credit_note"),
                parameters={"headers": {"X-Api-Key": "fake-back-office-key-for-samples"}},
            ),
            Call("Nothing may be left to pay.", "Read the balance", "get /orders/1042", {"balance": 0}, ("balance",)),
        ),
        "Partial returns keep the delivery charge; the unit tests in `tests/billing` cover those.",
    ),
    "shipping/dispatch-text.md": Flow(
        _about("Text message on dispatch", "The shopper's phone is told of the parcel.", "sms", unverifiable=True),
        (
            Call(
                "The provider's sandbox accepts messages but never delivers them.",
                "Send the message",
                "post /messages",
                {"state": "accepted"},
                ("state",),
                202,
                {"body": {"template": "dispatched", "order": 1042}},
            ),
        ),
        "Before a release, check on the team's test phone that:\n\n"
        "1. the message arrives within a minute;\n2. its tracking link opens.",
    ),
    "catalog/find-product.md": Flow(
        _about("Find a product despite a typo", "Search forgives one wrong letter.", "smoke"),
        (
            Call(
                "`teapto` is the commonest misspelling in the search log.",
                "Search",
                "get /search",
                {"corrected": "teapot", "hits": 1},
                ("corrected", "hits"),
                parameters={"query": {"q": "teapto"}},
            ),
        ),
    ),
    "shipping/track-parcel.md": Flow(
        _about("Track a parcel", "Tracking works without signing in.", "smoke"),
        (
            Call(
                "The carrier's sandbox keeps this parcel in transit for ever.",
                "Look up the parcel",
                "get /parcels/TEST-0001",
                {"state": "in_transit", "stops": ["warehouse", "sorting centre"]},
                ("state",),
            ),
        ),
    ),
}
FLOWS = dict(sorted(_FLOWS.items()))
