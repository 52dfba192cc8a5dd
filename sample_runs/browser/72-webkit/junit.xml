<?xml version="1.0" encoding="utf-8"?><testsuites name="pytest tests"><testsuite name="pytest" errors="0" failures="2" skipped="0" tests="8" time="17.426" timestamp="2026-12-17T17:53:00.000000+00:00" hostname="runner.shop.test"><testcase classname="tests.storefront.test_pages" name="test_home" time="1.906" /><testcase classname="tests.storefront.test_pages" name="test_menu_opens" time="2.334"><failure message="PageError: undefined is not a function (near 'menu.showPopover')">def test_menu_opens(page):
&gt;       page.click("text=Menu")
E       PageError: undefined is not a function (near 'menu.showPopover')

tests/storefront/test_pages.py:21: PageError</failure></testcase><testcase classname="tests.storefront.test_pages" name="test_menu_closes" time="2.536"><failure message="PageError: undefined is not a function (near 'menu.showPopover')">def test_menu_closes(page):
&gt;       page.click("text=Menu")
E       PageError: undefined is not a function (near 'menu.showPopover')

tests/storefront/test_pages.py:30: PageError</failure></testcase><testcase classname="tests.storefront.test_pages" name="test_gallery_zoom" time="1.814" /><testcase classname="tests.storefront.test_pages" name="test_size_picker" time="1.949" /><testcase classname="tests.storefront.test_pages" name="test_cookie_banner" time="1.139" /><testcase classname="tests.storefront.test_pages" name="test_footer" time="1.859" /><testcase classname="tests.storefront.test_pages" name="test_dark_mode" time="2.489" /></testsuite></testsuites>