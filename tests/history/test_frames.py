import pytest
from hypothesis import given
from hypothesis import strategies as st

from testledger.history.stack_frames import frames, origin, project_frames

TRACES = {
    "python": (
        'Traceback (most recent call last):\n  File "/ci/my shop/tests/test_pay.py", line 4, in test_pay\n    pay()\n'
        '  File "/ci/my shop/tax.py", line 9, in rate\n    get()\n'
        '  File "/usr/lib/python3.11/site-packages/db/core.py", line 80, in get\nKeyError: 1',
        ("tax.py", "rate"),
    ),
    "pytest": (
        "    def test_pay():\n>       pay()\n\ntests/test_pay.py:4: \n_ _ _\n\n    def rate():\n>       {}[1]\n"
        "E       KeyError: 1\n\nshop/tax.py:9: KeyError",
        ("tax.py", "rate"),
    ),
    "java": (
        "java.lang.RuntimeException: no\n\tat com.acme.Pay.run(Pay.java:3)\nCaused by: java.lang.Error\n"
        "\tat java.base/java.util.Objects.check(Objects.java:1)\n\tat app//org.junit.Assert.fail(Assert.java:9)\n"
        "\tat app//com.acme.Tax.lambda$rate$0(Tax.java:9)\n\tat com.acme.Pay.run(Pay.java:3)",
        ("Tax.java", "rate"),
    ),
    "javascript": (
        "Error: no\n    at check (/ci/node_modules/lib/index.js:1:2)\n    at async Tax.rate (file:///ci/tax.mjs:9:3)\n"
        "    at process.tick (node:internal/process/task_queues:95:5)",
        ("tax.mjs", "rate"),
    ),
    "jest": ("Error: no\n    at Object.toBe (/ci/tax.test.ts:9:3)", ("tax.test.ts", "")),
    "dotnet": (
        "   at System.Linq.Enumerable.First() in /_/src/First.cs:line 2\n"
        "   at Acme.Tax.<Rate>d__3.MoveNext() in C:\\My Shop\\Tax.cs:line 9",
        ("Tax.cs", "Rate"),
    ),
    "go": (
        "goroutine 7 [running]:\npanic({0x5})\n\t/usr/local/go/src/runtime/panic.go:770 +0x132\n"
        "shop/billing.(*Tax).Rate(0xc0)\n\t/ci/billing/tax.go:9 +0x1d",
        ("tax.go", "Rate"),
    ),
    "ruby": ("/ci/gems/rspec/lib/x.rb:1:in `call'\n./lib/tax.rb:9:in 'Tax#rate'", ("tax.rb", "rate")),
    "rust": ("thread 'pays' panicked at src/tax.rs:9:5:\nno", ("tax.rs", "")),
    "php": ("#0 /ci/vendor/phpunit/Assert.php(12): fail()\n#1 /ci/src/Tax.php(9): check()", ("Tax.php", "")),
}


@pytest.mark.parametrize("language", TRACES)
def test_the_innermost_frame_in_the_project(language):
    trace, expected = TRACES[language]
    assert origin(trace)[:2] == expected


def test_spans_cover_the_file_and_line():
    trace = TRACES["python"][0] + "\n" + TRACES["dotnet"][0]
    assert [(trace[frame.start : frame.end], frame.line, frame.in_project) for frame in frames(trace)] == [
        ('/ci/my shop/tests/test_pay.py", line 4', 4, True),
        ('/ci/my shop/tax.py", line 9', 9, True),
        ('/usr/lib/python3.11/site-packages/db/core.py", line 80', 80, False),
        ("/_/src/First.cs:line 2", 2, False),
        ("C:\\My Shop\\Tax.cs:line 9", 9, True),
    ]


def test_addresses_are_not_frames():
    assert frames("connect to db.example.com:5432, shop.example.pl:443 or https://example.sh:8443/ at 10:15:00") == []


@given(st.lists(st.sampled_from([*'\n "(/:1', "a", ".py", ".go:3", '", line 2', " in ", ".cs:line 4", "file://"])))
def test_spans_never_overlap(pieces):
    trace = "".join(pieces)
    edges = [edge for frame in frames(trace) for edge in frame[:2]]
    assert edges == sorted(edges)
    assert all(trace[frame.start :].startswith(frame.file) for frame in frames(trace))
    assert list(project_frames(trace)) == [frame for frame in frames(trace) if frame.in_project]
