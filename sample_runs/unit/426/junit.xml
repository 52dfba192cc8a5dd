<?xml version="1.0" encoding="utf-8"?><testsuites name="pytest tests"><testsuite name="pytest" errors="11" failures="0" skipped="2" tests="124" time="14.663" timestamp="2026-12-02T11:25:54.320682+00:00" hostname="runner.shop.test"><testcase classname="tests.accounts.test_login" name="test_valid_password" time="0.177"><system-out>--------------------------------- Captured Log ---------------------------------
INFO     shop.db:engine.py:31 connecting to postgresql://shop:fake-db-password-for-samples@db.shop.test/shop
DEBUG    shop.accounts:login.py:58 issued session_token=fake-session-token-for-samples
--------------------------------- Captured Out ---------------------------------

</system-out></testcase><testcase classname="tests.accounts.test_login" name="test_wrong_password" time="0.183" /><testcase classname="tests.accounts.test_login" name="test_unknown_email" time="0.151" /><testcase classname="tests.accounts.test_login" name="test_locked_after_five_tries" time="0.262" /><testcase classname="tests.accounts.test_login" name="test_session_is_renewed" time="0.229" /><testcase classname="tests.accounts.test_login" name="test_logout" time="0.214" /><testcase classname="tests.accounts.test_login" name="test_one_time_code" time="0.222" /><testcase classname="tests.accounts.test_profile" name="test_change_email" time="0.071" /><testcase classname="tests.accounts.test_profile" name="test_add_address" time="0.053" /><testcase classname="tests.accounts.test_profile" name="test_default_address" time="0.054" /><testcase classname="tests.accounts.test_profile" name="test_delete_account" time="0.029" /><testcase classname="tests.accounts.test_profile" name="test_export_my_data" time="0.058" /><testcase classname="tests.billing.test_invoice" name="test_numbers_are_sequential" time="0.052" /><testcase classname="tests.billing.test_invoice" name="test_lists_every_line" time="0.101" /><testcase classname="tests.billing.test_invoice" name="test_pdf_is_rendered" time="0.118" /><testcase classname="tests.billing.test_invoice" name="test_credit_note" time="0.084" /><testcase classname="tests.billing.test_invoice" name="test_due_date" time="0.127" /><testcase classname="tests.billing.test_invoice" name="test_company_address" time="0.104" /><testcase classname="tests.billing.test_tax" name="test_vat[DE]" time="0.017" /><testcase classname="tests.billing.test_tax" name="test_vat[ES]" time="0.027" /><testcase classname="tests.billing.test_tax" name="test_vat[FR]" time="0.025" /><testcase classname="tests.billing.test_tax" name="test_vat[IE]" time="0.015" /><testcase classname="tests.billing.test_tax" name="test_vat[NL]" time="0.022" /><testcase classname="tests.billing.test_tax" name="test_reduced_rate" time="0.012" /><testcase classname="tests.billing.test_tax" name="test_reverse_charge" time="0.029" /><testcase classname="tests.billing.test_tax" name="test_export_is_exempt" time="0.015" /><testcase classname="tests.cart.test_items" name="test_add_item" time="0.031" /><testcase classname="tests.cart.test_items" name="test_add_twice" time="0.015" /><testcase classname="tests.cart.test_items" name="test_remove_item" time="0.012" /><testcase classname="tests.cart.test_items" name="test_change_quantity" time="0.030" /><testcase classname="tests.cart.test_items" name="test_quantity_limit" time="0.012" /><testcase classname="tests.cart.test_items" name="test_empty_cart" time="0.025" /><testcase classname="tests.cart.test_items" name="test_merge_on_login" time="0.012" /><testcase classname="tests.cart.test_items" name="test_saved_for_later" time="0.015" /><testcase classname="tests.cart.test_totals" name="test_subtotal" time="0.010" /><testcase classname="tests.cart.test_totals" name="test_rounding[EUR]" time="0.011" /><testcase classname="tests.cart.test_totals" name="test_rounding[GBP]" time="0.007" /><testcase classname="tests.cart.test_totals" name="test_rounding[JPY]" time="0.015" /><testcase classname="tests.cart.test_totals" name="test_free_delivery_threshold" time="0.012" /><testcase classname="tests.cart.test_wishlist" name="test_add" time="0.022" /><testcase classname="tests.cart.test_wishlist" name="test_share" time="0.026" /><testcase classname="tests.cart.test_wishlist" name="test_move_to_cart" time="0.028" /><testcase classname="tests.cart.test_wishlist" name="test_price_drop_alert" time="0.016" /><testcase classname="tests.catalog.test_categories" name="test_tree" time="0.042" /><testcase classname="tests.catalog.test_categories" name="test_breadcrumbs" time="0.032" /><testcase classname="tests.catalog.test_categories" name="test_move_subtree" time="0.041" /><testcase classname="tests.catalog.test_categories" name="test_product_counts" time="0.015" /><testcase classname="tests.catalog.test_categories" name="test_empty_is_hidden" time="0.048" /><testcase classname="tests.catalog.test_categories" name="test_sort_order" time="0.032" /><testcase classname="tests.catalog.test_products" name="test_create" time="0.022" /><testcase classname="tests.catalog.test_products" name="test_slug_is_unique" time="0.056" /><testcase classname="tests.catalog.test_products" name="test_variants" time="0.020" /><testcase classname="tests.catalog.test_products" name="test_hidden_when_draft" time="0.045" /><testcase classname="tests.catalog.test_products" name="test_price_history" time="0.045" /><testcase classname="tests.catalog.test_products" name="test_image_sizes" time="0.021" /><testcase classname="tests.catalog.test_products" name="test_related_products" time="0.065" /><testcase classname="tests.catalog.test_products" name="test_archive" time="0.042" /><testcase classname="tests.checkout.test_coupons" name="test_percent_off" time="0.049" /><testcase classname="tests.checkout.test_coupons" name="test_amount_off" time="0.026" /><testcase classname="tests.checkout.test_coupons" name="test_expired" time="0.028" /><testcase classname="tests.checkout.test_coupons" name="test_single_use" time="0.033" /><testcase classname="tests.checkout.test_coupons" name="test_minimum_spend" time="0.028" /><testcase classname="tests.checkout.test_coupons" name="test_not_stackable" time="0.021" /><testcase classname="tests.checkout.test_order" name="test_guest_order" time="0.084" /><testcase classname="tests.checkout.test_order" name="test_member_order" time="0.133" /><testcase classname="tests.checkout.test_order" name="test_summary_page" time="0.109" /><testcase classname="tests.checkout.test_order" name="test_confirmation_is_queued" time="0.110" /><testcase classname="tests.checkout.test_order" name="test_address_is_required" time="0.161" /><testcase classname="tests.checkout.test_order" name="test_terms_are_required" time="0.173" /><testcase classname="tests.checkout.test_order" name="test_cancel" time="0.167" /><testcase classname="tests.checkout.test_payment" name="test_pay_by_card" time="0.105" /><testcase classname="tests.checkout.test_payment" name="test_pay_by_wallet" time="0.230" /><testcase classname="tests.checkout.test_payment" name="test_pay_by_transfer" time="0.260" /><testcase classname="tests.checkout.test_payment" name="test_saved_card" time="0.093" /><testcase classname="tests.checkout.test_payment" name="test_declined_card" time="0.133" /><testcase classname="tests.checkout.test_payment" name="test_strong_authentication" time="0.187" /><testcase classname="tests.checkout.test_payment" name="test_paid_only_once" time="0.091" /><testcase classname="tests.inventory.test_reservations" name="test_reserve" time="0.229" /><testcase classname="tests.inventory.test_reservations" name="test_release" time="0.239" /><testcase classname="tests.inventory.test_reservations" name="test_reservation_expires" time="0.169" /><testcase classname="tests.inventory.test_reservations" name="test_two_buyers_one_unit" time="0.270" /><testcase classname="tests.inventory.test_stock" name="test_receive_goods" time="0.058" /><testcase classname="tests.inventory.test_stock" name="test_sell_last_unit" time="0.034" /><testcase classname="tests.inventory.test_stock" name="test_never_negative" time="0.052" /><testcase classname="tests.inventory.test_stock" name="test_back_order" time="0.033" /><testcase classname="tests.inventory.test_stock" name="test_low_stock_alert" time="0.044" /><testcase classname="tests.inventory.test_stock" name="test_recount" time="0.020" /><testcase classname="tests.notifications.test_email" name="test_welcome" time="0.032" /><testcase classname="tests.notifications.test_email" name="test_order_confirmed" time="0.051" /><testcase classname="tests.notifications.test_email" name="test_order_shipped" time="0.080" /><testcase classname="tests.notifications.test_email" name="test_password_reset" time="0.071" /><testcase classname="tests.notifications.test_email" name="test_unsubscribe_link" time="0.044" /><testcase classname="tests.notifications.test_email" name="test_language[de]" time="0.070" /><testcase classname="tests.notifications.test_email" name="test_language[en]" time="0.078" /><testcase classname="tests.notifications.test_email" name="test_language[es]" time="0.053" /><testcase classname="tests.notifications.test_webhooks" name="test_payload_is_signed" time="0.087" /><testcase classname="tests.notifications.test_webhooks" name="test_delivered_in_order" time="0.201" /><testcase classname="tests.notifications.test_webhooks" name="test_backs_off" time="0.227" /><testcase classname="tests.notifications.test_webhooks" name="test_gives_up_after_a_day" time="0.220" /><testcase classname="tests.search.test_query" name="test_exact_title" time="0.562" /><testcase classname="tests.search.test_query" name="test_misspelling" time="0.424" /><testcase classname="tests.search.test_query" name="test_plural" time="0.270" /><testcase classname="tests.search.test_query" name="test_accents" time="0.648" /><testcase classname="tests.search.test_query" name="test_synonyms" time="0.000"><skipped type="pytest.skip" message="needs the synonym list, which is not in the test image">/builds/shop/storefront/tests/search/test_query.py:58: needs the synonym list, which is not in the test image</skipped></testcase><testcase classname="tests.search.test_query" name="test_no_results" time="0.673" /><testcase classname="tests.search.test_query" name="test_filter_by_price" time="0.347" /><testcase classname="tests.search.test_query" name="test_filter_by_brand" time="0.617" /><testcase classname="tests.search.test_suggest" name="test_prefix" time="0.116" /><testcase classname="tests.search.test_suggest" name="test_popular_first" time="0.126" /><testcase classname="tests.search.test_suggest" name="test_at_most_ten" time="0.102" /><testcase classname="tests.search.test_suggest" name="test_ignores_case" time="0.076" /><testcase classname="tests.search.test_suggest" name="test_skips_hidden" time="0.104" /><testcase classname="tests.shipping.test_labels" name="test_label_is_printed" time="0.166"><error message="failed on setup with &quot;ConnectionRefusedError: [Errno 111] Connection refused: carrier.shop.test:39611&quot;">@pytest.fixture
    def carrier():
&gt;       client.connect()

tests/shipping/conftest.py:19: 
_ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ 

    def connect(self):
&gt;       self.socket = socket.create_connection(self.address, timeout=5)
E       ConnectionRefusedError: [Errno 111] Connection refused: carrier.shop.test:39611

shop/shipping/carrier.py:42: ConnectionRefusedError</error></testcase><testcase classname="tests.shipping.test_labels" name="test_tracking_number" time="0.100"><error message="failed on setup with &quot;ConnectionRefusedError: [Errno 111] Connection refused: carrier.shop.test:41193&quot;">@pytest.fixture
    def carrier():
&gt;       client.connect()

tests/shipping/conftest.py:19: 
_ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ 

    def connect(self):
&gt;       self.socket = socket.create_connection(self.address, timeout=5)
E       ConnectionRefusedError: [Errno 111] Connection refused: carrier.shop.test:41193

shop/shipping/carrier.py:42: ConnectionRefusedError</error></testcase><testcase classname="tests.shipping.test_labels" name="test_return_label" time="0.068"><error message="failed on setup with &quot;ConnectionRefusedError: [Errno 111] Connection refused: carrier.shop.test:46631&quot;">@pytest.fixture
    def carrier():
&gt;       client.connect()

tests/shipping/conftest.py:19: 
_ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ 

    def connect(self):
&gt;       self.socket = socket.create_connection(self.address, timeout=5)
E       ConnectionRefusedError: [Errno 111] Connection refused: carrier.shop.test:46631

shop/shipping/carrier.py:42: ConnectionRefusedError</error></testcase><testcase classname="tests.shipping.test_labels" name="test_split_parcel" time="0.124"><error message="failed on setup with &quot;ConnectionRefusedError: [Errno 111] Connection refused: carrier.shop.test:34506&quot;">@pytest.fixture
    def carrier():
&gt;       client.connect()

tests/shipping/conftest.py:19: 
_ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ 

    def connect(self):
&gt;       self.socket = socket.create_connection(self.address, timeout=5)
E       ConnectionRefusedError: [Errno 111] Connection refused: carrier.shop.test:34506

shop/shipping/carrier.py:42: ConnectionRefusedError</error></testcase><testcase classname="tests.shipping.test_labels" name="test_customs_form" time="0.000"><skipped type="pytest.skip" message="the carrier's sandbox has no customs service">/builds/shop/storefront/tests/shipping/test_labels.py:58: the carrier's sandbox has no customs service</skipped></testcase><testcase classname="tests.shipping.test_rates" name="test_domestic" time="0.160"><error message="failed on setup with &quot;ConnectionRefusedError: [Errno 111] Connection refused: carrier.shop.test:38550&quot;">@pytest.fixture
    def carrier():
&gt;       client.connect()

tests/shipping/conftest.py:19: 
_ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ 

    def connect(self):
&gt;       self.socket = socket.create_connection(self.address, timeout=5)
E       ConnectionRefusedError: [Errno 111] Connection refused: carrier.shop.test:38550

shop/shipping/carrier.py:42: ConnectionRefusedError</error></testcase><testcase classname="tests.shipping.test_rates" name="test_express" time="0.059"><error message="failed on setup with &quot;ConnectionRefusedError: [Errno 111] Connection refused: carrier.shop.test:51353&quot;">@pytest.fixture
    def carrier():
&gt;       client.connect()

tests/shipping/conftest.py:19: 
_ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ 

    def connect(self):
&gt;       self.socket = socket.create_connection(self.address, timeout=5)
E       ConnectionRefusedError: [Errno 111] Connection refused: carrier.shop.test:51353

shop/shipping/carrier.py:42: ConnectionRefusedError</error></testcase><testcase classname="tests.shipping.test_rates" name="test_europe" time="0.102"><error message="failed on setup with &quot;ConnectionRefusedError: [Errno 111] Connection refused: carrier.shop.test:38930&quot;">@pytest.fixture
    def carrier():
&gt;       client.connect()

tests/shipping/conftest.py:19: 
_ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ 

    def connect(self):
&gt;       self.socket = socket.create_connection(self.address, timeout=5)
E       ConnectionRefusedError: [Errno 111] Connection refused: carrier.shop.test:38930

shop/shipping/carrier.py:42: ConnectionRefusedError</error></testcase><testcase classname="tests.shipping.test_rates" name="test_overseas" time="0.173"><error message="failed on setup with &quot;ConnectionRefusedError: [Errno 111] Connection refused: carrier.shop.test:38013&quot;">@pytest.fixture
    def carrier():
&gt;       client.connect()

tests/shipping/conftest.py:19: 
_ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ 

    def connect(self):
&gt;       self.socket = socket.create_connection(self.address, timeout=5)
E       ConnectionRefusedError: [Errno 111] Connection refused: carrier.shop.test:38013

shop/shipping/carrier.py:42: ConnectionRefusedError</error></testcase><testcase classname="tests.shipping.test_rates" name="test_oversized" time="0.074"><error message="failed on setup with &quot;ConnectionRefusedError: [Errno 111] Connection refused: carrier.shop.test:40495&quot;">@pytest.fixture
    def carrier():
&gt;       client.connect()

tests/shipping/conftest.py:19: 
_ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ 

    def connect(self):
&gt;       self.socket = socket.create_connection(self.address, timeout=5)
E       ConnectionRefusedError: [Errno 111] Connection refused: carrier.shop.test:40495

shop/shipping/carrier.py:42: ConnectionRefusedError</error></testcase><testcase classname="tests.shipping.test_rates" name="test_pickup_point" time="0.157"><error message="failed on setup with &quot;ConnectionRefusedError: [Errno 111] Connection refused: carrier.shop.test:60528&quot;">@pytest.fixture
    def carrier():
&gt;       client.connect()

tests/shipping/conftest.py:19: 
_ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ 

    def connect(self):
&gt;       self.socket = socket.create_connection(self.address, timeout=5)
E       ConnectionRefusedError: [Errno 111] Connection refused: carrier.shop.test:60528

shop/shipping/carrier.py:42: ConnectionRefusedError</error></testcase><testcase classname="tests.shipping.test_rates" name="test_weekend_surcharge" time="0.156"><error message="failed on setup with &quot;ConnectionRefusedError: [Errno 111] Connection refused: carrier.shop.test:54691&quot;">@pytest.fixture
    def carrier():
&gt;       client.connect()

tests/shipping/conftest.py:19: 
_ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ 

    def connect(self):
&gt;       self.socket = socket.create_connection(self.address, timeout=5)
E       ConnectionRefusedError: [Errno 111] Connection refused: carrier.shop.test:54691

shop/shipping/carrier.py:42: ConnectionRefusedError</error></testcase></testsuite></testsuites>