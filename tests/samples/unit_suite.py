"""The shop's unit tests: for each file, a usual duration in seconds and the tests' names."""

from datetime import date

_FILES = {
    "accounts.test_login": (
        0.21,
        "valid_password wrong_password unknown_email locked_after_five_tries session_is_renewed logout one_time_code",
    ),
    "accounts.test_profile": (0.05, "change_email add_address default_address delete_account export_my_data"),
    "billing.test_invoice": (
        0.08,
        "numbers_are_sequential lists_every_line pdf_is_rendered credit_note due_date company_address",
    ),
    "billing.test_tax": (0.02, "vat[DE] vat[ES] vat[FR] vat[IE] vat[NL] reduced_rate reverse_charge export_is_exempt"),
    "cart.test_items": (
        0.02,
        "add_item add_twice remove_item change_quantity quantity_limit empty_cart merge_on_login saved_for_later",
    ),
    "cart.test_totals": (0.01, "subtotal rounding[EUR] rounding[GBP] rounding[JPY] free_delivery_threshold"),
    "catalog.test_products": (
        0.04,
        "create slug_is_unique variants hidden_when_draft price_history image_sizes related_products archive",
    ),
    "catalog.test_categories": (0.03, "tree breadcrumbs move_subtree product_counts empty_is_hidden sort_order"),
    "checkout.test_payment": (
        0.16,
        "pay_by_card pay_by_wallet pay_by_transfer saved_card declined_card strong_authentication paid_only_once",
    ),
    "checkout.test_order": (
        0.12,
        "guest_order member_order summary_page confirmation_is_queued address_is_required terms_are_required cancel",
    ),
    "checkout.test_coupons": (0.03, "percent_off amount_off expired single_use minimum_spend not_stackable"),
    "inventory.test_stock": (0.04, "receive_goods sell_last_unit never_negative back_order low_stock_alert recount"),
    "inventory.test_reservations": (0.18, "reserve release reservation_expires two_buyers_one_unit"),
    "notifications.test_email": (
        0.06,
        "welcome order_confirmed order_shipped password_reset unsubscribe_link language[de] language[en] language[es]",
    ),
    "notifications.test_webhooks": (0.14, "payload_is_signed delivered_in_order backs_off gives_up_after_a_day"),
    "search.test_query": (
        0.42,
        "exact_title misspelling plural accents synonyms no_results filter_by_price filter_by_brand",
    ),
    "search.test_suggest": (0.09, "prefix popular_first at_most_ten ignores_case skips_hidden"),
    "shipping.test_rates": (0.11, "domestic express europe overseas oversized pickup_point weekend_surcharge"),
    "shipping.test_labels": (0.13, "label_is_printed tracking_number return_label split_parcel customs_form"),
}
# The suite grows over the weeks.
_LATER_FILES = {
    "cart.test_wishlist": (date(2026, 11, 23), 0.03, "add share move_to_cart price_drop_alert"),
    "catalog.test_reviews": (date(2026, 12, 7), 0.04, "post buyers_only average_rating report_abuse newest_first"),
    "billing.test_gift_cards": (date(2026, 12, 17), 0.05, "issue redeem partial_balance expiry refund_to_card"),
}
GIFT_CARDS = "billing.test_gift_cards"

SKIPPED = {
    "shipping.test_labels::test_customs_form": "the carrier's sandbox has no customs service",
    "search.test_query::test_synonyms": "needs the synonym list, which is not in the test image",
}


def unit_tests(day, with_gift_cards=False):
    """(file, name, usual seconds, line) for the tests that exist on that day, in pytest's order."""
    files = dict(_FILES)
    for file, (since, *rest) in _LATER_FILES.items():
        if day >= since or (with_gift_cards and file == GIFT_CARDS):
            files[file] = rest
    return [
        (file, f"test_{name}", seconds, 14 + 11 * position)
        for file, (seconds, names) in sorted(files.items())
        for position, name in enumerate(names.split())
    ]
