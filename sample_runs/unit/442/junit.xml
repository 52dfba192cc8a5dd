<?xml version="1.0" encoding="utf-8"?><testsuites name="pytest tests"><testsuite name="pytest" errors="0" failures="8" skipped="2" tests="134" time="26.289" timestamp="2026-12-18T11:16:02.345447+00:00" hostname="runner.shop.test"><testcase classname="tests.accounts.test_login" name="test_valid_password" time="0.177"><system-out>--------------------------------- Captured Log ---------------------------------
INFO     shop.db:engine.py:31 connecting to postgresql://shop:fake-db-password-for-samples@db.shop.test/shop
DEBUG    shop.accounts:login.py:58 issued session_token=fake-session-token-for-samples
--------------------------------- Captured Out ---------------------------------

</system-out></testcase><testcase classname="tests.accounts.test_login" name="test_wrong_password" time="0.180" /><testcase classname="tests.accounts.test_login" name="test_unknown_email" time="0.159" /><testcase classname="tests.accounts.test_login" name="test_locked_after_five_tries" time="0.266" /><testcase classname="tests.accounts.test_login" name="test_session_is_renewed" time="0.207" /><testcase classname="tests.accounts.test_login" name="test_logout" time="0.234" /><testcase classname="tests.accounts.test_login" name="test_one_time_code" time="0.232" /><testcase classname="tests.accounts.test_profile" name="test_change_email" time="0.077" /><testcase classname="tests.accounts.test_profile" name="test_add_address" time="0.054" /><testcase classname="tests.accounts.test_profile" name="test_default_address" time="0.054" /><testcase classname="tests.accounts.test_profile" name="test_delete_account" time="0.029" /><testcase classname="tests.accounts.test_profile" name="test_export_my_data" time="0.054" /><testcase classname="tests.billing.test_gift_cards" name="test_issue" time="0.028" /><testcase classname="tests.billing.test_gift_cards" name="test_redeem" time="0.036" /><testcase classname="tests.billing.test_gift_cards" name="test_partial_balance" time="0.071" /><testcase classname="tests.billing.test_gift_cards" name="test_expiry" time="0.078" /><testcase classname="tests.billing.test_gift_cards" name="test_refund_to_card" time="0.065" /><testcase classname="tests.billing.test_invoice" name="test_numbers_are_sequential" time="0.057" /><testcase classname="tests.billing.test_invoice" name="test_lists_every_line" time="0.106" /><testcase classname="tests.billing.test_invoice" name="test_pdf_is_rendered" time="0.118" /><testcase classname="tests.billing.test_invoice" name="test_credit_note" time="0.079" /><testcase classname="tests.billing.test_invoice" name="test_due_date" time="0.127" /><testcase classname="tests.billing.test_invoice" name="test_company_address" time="0.117" /><testcase classname="tests.billing.test_tax" name="test_vat[DE]" time="0.018" /><testcase classname="tests.billing.test_tax" name="test_vat[ES]" time="0.025" /><testcase classname="tests.billing.test_tax" name="test_vat[FR]" time="0.028" /><testcase classname="tests.billing.test_tax" name="test_vat[IE]" time="0.015" /><testcase classname="tests.billing.test_tax" name="test_vat[NL]" time="0.022" /><testcase classname="tests.billing.test_tax" name="test_reduced_rate" time="0.013" /><testcase classname="tests.billing.test_tax" name="test_reverse_charge" time="0.026" /><testcase classname="tests.billing.test_tax" name="test_export_is_exempt" time="0.015" /><testcase classname="tests.cart.test_items" name="test_add_item" time="0.033" /><testcase classname="tests.cart.test_items" name="test_add_twice" time="0.014" /><testcase classname="tests.cart.test_items" name="test_remove_item" time="0.012" /><testcase classname="tests.cart.test_items" name="test_change_quantity" time="0.031" /><testcase classname="tests.cart.test_items" name="test_quantity_limit" time="0.012" /><testcase classname="tests.cart.test_items" name="test_empty_cart" time="0.024" /><testcase classname="tests.cart.test_items" name="test_merge_on_login" time="0.012" /><testcase classname="tests.cart.test_items" name="test_saved_for_later" time="0.013" /><testcase classname="tests.cart.test_totals" name="test_subtotal" time="0.010" /><testcase classname="tests.cart.test_totals" name="test_rounding[EUR]" time="0.010" /><testcase classname="tests.cart.test_totals" name="test_rounding[GBP]" time="0.006" /><testcase classname="tests.cart.test_totals" name="test_rounding[JPY]" time="0.014" /><testcase classname="tests.cart.test_totals" name="test_free_delivery_threshold" time="0.013" /><testcase classname="tests.cart.test_wishlist" name="test_add" time="0.021" /><testcase classname="tests.cart.test_wishlist" name="test_share" time="0.027" /><testcase classname="tests.cart.test_wishlist" name="test_move_to_cart" time="0.031" /><testcase classname="tests.cart.test_wishlist" name="test_price_drop_alert" time="0.016" /><testcase classname="tests.catalog.test_categories" name="test_tree" time="0.039" /><testcase classname="tests.catalog.test_categories" name="test_breadcrumbs" time="0.029" /><testcase classname="tests.catalog.test_categories" name="test_move_subtree" time="0.038" /><testcase classname="tests.catalog.test_categories" name="test_product_counts" time="0.015" /><testcase classname="tests.catalog.test_categories" name="test_empty_is_hidden" time="0.048" /><testcase classname="tests.catalog.test_categories" name="test_sort_order" time="0.035" /><testcase classname="tests.catalog.test_products" name="test_create" time="0.024" /><testcase classname="tests.catalog.test_products" name="test_slug_is_unique" time="0.057" /><testcase classname="tests.catalog.test_products" name="test_variants" time="0.021" /><testcase classname="tests.catalog.test_products" name="test_hidden_when_draft" time="0.047" /><testcase classname="tests.catalog.test_products" name="test_price_history" time="0.043" /><testcase classname="tests.catalog.test_products" name="test_image_sizes" time="0.021" /><testcase classname="tests.catalog.test_products" name="test_related_products" time="0.070" /><testcase classname="tests.catalog.test_products" name="test_archive" time="0.040" /><testcase classname="tests.catalog.test_reviews" name="test_post" time="0.031" /><testcase classname="tests.catalog.test_reviews" name="test_buyers_only" time="0.046" /><testcase classname="tests.catalog.test_reviews" name="test_average_rating" time="0.035" /><testcase classname="tests.catalog.test_reviews" name="test_report_abuse" time="0.042" /><testcase classname="tests.catalog.test_reviews" name="test_newest_first" time="0.047" /><testcase classname="tests.checkout.test_coupons" name="test_percent_off" time="0.046" /><testcase classname="tests.checkout.test_coupons" name="test_amount_off" time="0.023" /><testcase classname="tests.checkout.test_coupons" name="test_expired" time="0.029" /><testcase classname="tests.checkout.test_coupons" name="test_single_use" time="0.034" /><testcase classname="tests.checkout.test_coupons" name="test_minimum_spend" time="0.026" /><testcase classname="tests.checkout.test_coupons" name="test_not_stackable" time="0.019" /><testcase classname="tests.checkout.test_order" name="test_guest_order" time="0.083"><failure message="KeyError: 'currency'">def test_guest_order(cart, method):
        cart.add(TEAPOT, quantity=2)
&gt;       order = place_order(cart, method)

tests/checkout/test_order.py:14: 
_ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ 
shop/checkout/orders.py:74: in place_order
    charge = build_charge(order, method)
_ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ 

    def build_charge(order, method):
        totals = order.totals.as_dict()
&gt;       return Charge(totals["amount"], totals["currency"], method)
E       KeyError: 'currency'

shop/checkout/payment.py:118: KeyError</failure><system-out>--------------------------------- Captured Log ---------------------------------
INFO     shop.checkout:orders.py:61 placing ord-43649 with 2 items
DEBUG    shop.checkout:gateway.py:40 POST https://pay.shop.example/v2/sessions headers={'Authorization': 'Bearer fake-gateway-token-for-samples'}
ERROR    shop.checkout:orders.py:79 ord-43649 was rolled back
--------------------------------- Captured Out ---------------------------------

</system-out></testcase><testcase classname="tests.checkout.test_order" name="test_member_order" time="0.136"><failure message="KeyError: 'currency'">def test_member_order(cart, method):
        cart.add(TEAPOT, quantity=2)
&gt;       order = place_order(cart, method)

tests/checkout/test_order.py:25: 
_ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ 
shop/checkout/orders.py:74: in place_order
    charge = build_charge(order, method)
_ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ 

    def build_charge(order, method):
        totals = order.totals.as_dict()
&gt;       return Charge(totals["amount"], totals["currency"], method)
E       KeyError: 'currency'

shop/checkout/payment.py:118: KeyError</failure><system-out>--------------------------------- Captured Log ---------------------------------
INFO     shop.checkout:orders.py:61 placing ord-48229 with 2 items
DEBUG    shop.checkout:gateway.py:40 POST https://pay.shop.example/v2/sessions headers={'Authorization': 'Bearer fake-gateway-token-for-samples'}
ERROR    shop.checkout:orders.py:79 ord-48229 was rolled back
--------------------------------- Captured Out ---------------------------------

</system-out></testcase><testcase classname="tests.checkout.test_order" name="test_summary_page" time="0.104"><failure message="KeyError: 'currency'">def test_summary_page(cart, method):
        cart.add(TEAPOT, quantity=2)
&gt;       order = place_order(cart, method)

tests/checkout/test_order.py:36: 
_ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ 
shop/checkout/orders.py:74: in place_order
    charge = build_charge(order, method)
_ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ 

    def build_charge(order, method):
        totals = order.totals.as_dict()
&gt;       return Charge(totals["amount"], totals["currency"], method)
E       KeyError: 'currency'

shop/checkout/payment.py:118: KeyError</failure><system-out>--------------------------------- Captured Log ---------------------------------
INFO     shop.checkout:orders.py:61 placing ord-49565 with 2 items
DEBUG    shop.checkout:gateway.py:40 POST https://pay.shop.example/v2/sessions headers={'Authorization': 'Bearer fake-gateway-token-for-samples'}
ERROR    shop.checkout:orders.py:79 ord-49565 was rolled back
--------------------------------- Captured Out ---------------------------------
#x1B[32mGET#x1B[0m  /checkout          #x1B[32m200#x1B[0m #x1B[2m31 ms#x1B[0m
#x1B[33mPOST#x1B[0m /checkout/confirm  #x1B[1;31m500 Internal Server Error#x1B[0m #x1B[2m12 ms#x1B[0m
[[ATTACHMENT|screenshots/summary_page.png]]

</system-out></testcase><testcase classname="tests.checkout.test_order" name="test_confirmation_is_queued" time="0.108" /><testcase classname="tests.checkout.test_order" name="test_address_is_required" time="0.149" /><testcase classname="tests.checkout.test_order" name="test_terms_are_required" time="0.179" /><testcase classname="tests.checkout.test_order" name="test_cancel" time="0.162" /><testcase classname="tests.checkout.test_payment" name="test_pay_by_card" time="0.119"><failure message="KeyError: 'currency'">def test_pay_by_card(cart, method):
        cart.add(TEAPOT, quantity=2)
&gt;       order = place_order(cart, method)

tests/checkout/test_payment.py:14: 
_ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ 
shop/checkout/orders.py:74: in place_order
    charge = build_charge(order, method)
_ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ 

    def build_charge(order, method):
        totals = order.totals.as_dict()
&gt;       return Charge(totals["amount"], totals["currency"], method)
E       KeyError: 'currency'

shop/checkout/payment.py:118: KeyError</failure><system-out>--------------------------------- Captured Log ---------------------------------
INFO     shop.checkout:orders.py:61 placing ord-44556 with 2 items
DEBUG    shop.checkout:gateway.py:40 POST https://pay.shop.example/v2/sessions headers={'Authorization': 'Bearer fake-gateway-token-for-samples'}
ERROR    shop.checkout:orders.py:79 ord-44556 was rolled back
--------------------------------- Captured Out ---------------------------------

</system-out></testcase><testcase classname="tests.checkout.test_payment" name="test_pay_by_wallet" time="0.248"><failure message="KeyError: 'currency'">def test_pay_by_wallet(cart, method):
        cart.add(TEAPOT, quantity=2)
&gt;       order = place_order(cart, method)

tests/checkout/test_payment.py:25: 
_ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ 
shop/checkout/orders.py:74: in place_order
    charge = build_charge(order, method)
_ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ 

    def build_charge(order, method):
        totals = order.totals.as_dict()
&gt;       return Charge(totals["amount"], totals["currency"], method)
E       KeyError: 'currency'

shop/checkout/payment.py:118: KeyError</failure><system-out>--------------------------------- Captured Log ---------------------------------
INFO     shop.checkout:orders.py:61 placing ord-41421 with 2 items
DEBUG    shop.checkout:gateway.py:40 POST https://pay.shop.example/v2/sessions headers={'Authorization': 'Bearer fake-gateway-token-for-samples'}
ERROR    shop.checkout:orders.py:79 ord-41421 was rolled back
--------------------------------- Captured Out ---------------------------------

</system-out></testcase><testcase classname="tests.checkout.test_payment" name="test_pay_by_transfer" time="0.247"><failure message="KeyError: 'currency'">def test_pay_by_transfer(cart, method):
        cart.add(TEAPOT, quantity=2)
&gt;       order = place_order(cart, method)

tests/checkout/test_payment.py:36: 
_ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ 
shop/checkout/orders.py:74: in place_order
    charge = build_charge(order, method)
_ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ 

    def build_charge(order, method):
        totals = order.totals.as_dict()
&gt;       return Charge(totals["amount"], totals["currency"], method)
E       KeyError: 'currency'

shop/checkout/payment.py:118: KeyError</failure><system-out>--------------------------------- Captured Log ---------------------------------
INFO     shop.checkout:orders.py:61 placing ord-41218 with 2 items
DEBUG    shop.checkout:gateway.py:40 POST https://pay.shop.example/v2/sessions headers={'Authorization': 'Bearer fake-gateway-token-for-samples'}
ERROR    shop.checkout:orders.py:79 ord-41218 was rolled back
--------------------------------- Captured Out ---------------------------------

</system-out></testcase><testcase classname="tests.checkout.test_payment" name="test_saved_card" time="0.099"><failure message="KeyError: 'currency'">def test_saved_card(cart, method):
        cart.add(TEAPOT, quantity=2)
&gt;       order = place_order(cart, method)

tests/checkout/test_payment.py:47: 
_ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ 
shop/checkout/orders.py:74: in place_order
    charge = build_charge(order, method)
_ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ 

    def build_charge(order, method):
        totals = order.totals.as_dict()
&gt;       return Charge(totals["amount"], totals["currency"], method)
E       KeyError: 'currency'

shop/checkout/payment.py:118: KeyError</failure><system-out>--------------------------------- Captured Log ---------------------------------
INFO     shop.checkout:orders.py:61 placing ord-45697 with 2 items
DEBUG    shop.checkout:gateway.py:40 POST https://pay.shop.example/v2/sessions headers={'Authorization': 'Bearer fake-gateway-token-for-samples'}
ERROR    shop.checkout:orders.py:79 ord-45697 was rolled back
--------------------------------- Captured Out ---------------------------------

</system-out></testcase><testcase classname="tests.checkout.test_payment" name="test_declined_card" time="0.139" /><testcase classname="tests.checkout.test_payment" name="test_strong_authentication" time="0.185" /><testcase classname="tests.checkout.test_payment" name="test_paid_only_once" time="0.102"><failure message="KeyError: 'currency'">def test_paid_only_once(cart, method):
        cart.add(TEAPOT, quantity=2)
&gt;       order = place_order(cart, method)

tests/checkout/test_payment.py:80: 
_ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ 
shop/checkout/orders.py:74: in place_order
    charge = build_charge(order, method)
_ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ 

    def build_charge(order, method):
        totals = order.totals.as_dict()
&gt;       return Charge(totals["amount"], totals["currency"], method)
E       KeyError: 'currency'

shop/checkout/payment.py:118: KeyError</failure><system-out>--------------------------------- Captured Log ---------------------------------
INFO     shop.checkout:orders.py:61 placing ord-40372 with 2 items
DEBUG    shop.checkout:gateway.py:40 POST https://pay.shop.example/v2/sessions headers={'Authorization': 'Bearer fake-gateway-token-for-samples'}
ERROR    shop.checkout:orders.py:79 ord-40372 was rolled back
--------------------------------- Captured Out ---------------------------------

</system-out></testcase><testcase classname="tests.inventory.test_reservations" name="test_reserve" time="0.201" /><testcase classname="tests.inventory.test_reservations" name="test_release" time="0.226" /><testcase classname="tests.inventory.test_reservations" name="test_reservation_expires" time="0.172" /><testcase classname="tests.inventory.test_reservations" name="test_two_buyers_one_unit" time="0.295" /><testcase classname="tests.inventory.test_stock" name="test_receive_goods" time="0.057" /><testcase classname="tests.inventory.test_stock" name="test_sell_last_unit" time="0.034" /><testcase classname="tests.inventory.test_stock" name="test_never_negative" time="0.053" /><testcase classname="tests.inventory.test_stock" name="test_back_order" time="0.037" /><testcase classname="tests.inventory.test_stock" name="test_low_stock_alert" time="0.045" /><testcase classname="tests.inventory.test_stock" name="test_recount" time="0.020" /><testcase classname="tests.notifications.test_email" name="test_welcome" time="0.035" /><testcase classname="tests.notifications.test_email" name="test_order_confirmed" time="0.052" /><testcase classname="tests.notifications.test_email" name="test_order_shipped" time="0.085" /><testcase classname="tests.notifications.test_email" name="test_password_reset" time="0.074" /><testcase classname="tests.notifications.test_email" name="test_unsubscribe_link" time="0.044" /><testcase classname="tests.notifications.test_email" name="test_language[de]" time="0.071" /><testcase classname="tests.notifications.test_email" name="test_language[en]" time="0.081" /><testcase classname="tests.notifications.test_email" name="test_language[es]" time="0.055" /><testcase classname="tests.notifications.test_webhooks" name="test_payload_is_signed" time="0.085" /><testcase classname="tests.notifications.test_webhooks" name="test_delivered_in_order" time="0.225" /><testcase classname="tests.notifications.test_webhooks" name="test_backs_off" time="0.237" /><testcase classname="tests.notifications.test_webhooks" name="test_gives_up_after_a_day" time="0.219" /><testcase classname="tests.search.test_query" name="test_exact_title" time="2.269" /><testcase classname="tests.search.test_query" name="test_misspelling" time="1.775" /><testcase classname="tests.search.test_query" name="test_plural" time="1.153" /><testcase classname="tests.search.test_query" name="test_accents" time="2.795" /><testcase classname="tests.search.test_query" name="test_synonyms" time="0.000"><skipped type="pytest.skip" message="needs the synonym list, which is not in the test image">/builds/shop/storefront/tests/search/test_query.py:58: needs the synonym list, which is not in the test image</skipped></testcase><testcase classname="tests.search.test_query" name="test_no_results" time="2.515" /><testcase classname="tests.search.test_query" name="test_filter_by_price" time="1.587" /><testcase classname="tests.search.test_query" name="test_filter_by_brand" time="2.454" /><testcase classname="tests.search.test_suggest" name="test_prefix" time="0.126" /><testcase classname="tests.search.test_suggest" name="test_popular_first" time="0.121" /><testcase classname="tests.search.test_suggest" name="test_at_most_ten" time="0.103" /><testcase classname="tests.search.test_suggest" name="test_ignores_case" time="0.074" /><testcase classname="tests.search.test_suggest" name="test_skips_hidden" time="0.106" /><testcase classname="tests.shipping.test_labels" name="test_label_is_printed" time="0.168" /><testcase classname="tests.shipping.test_labels" name="test_tracking_number" time="0.104" /><testcase classname="tests.shipping.test_labels" name="test_return_label" time="0.065" /><testcase classname="tests.shipping.test_labels" name="test_split_parcel" time="0.138" /><testcase classname="tests.shipping.test_labels" name="test_customs_form" time="0.000"><skipped type="pytest.skip" message="the carrier's sandbox has no customs service">/builds/shop/storefront/tests/shipping/test_labels.py:58: the carrier's sandbox has no customs service</skipped></testcase><testcase classname="tests.shipping.test_rates" name="test_domestic" time="0.156" /><testcase classname="tests.shipping.test_rates" name="test_express" time="0.058" /><testcase classname="tests.shipping.test_rates" name="test_europe" time="0.100" /><testcase classname="tests.shipping.test_rates" name="test_overseas" time="0.161" /><testcase classname="tests.shipping.test_rates" name="test_oversized" time="0.077" /><testcase classname="tests.shipping.test_rates" name="test_pickup_point" time="0.176" /><testcase classname="tests.shipping.test_rates" name="test_weekend_surcharge" time="0.174" /></testsuite></testsuites>