"""CPU time of masking, on seeded workloads: python -m tests.benchmarks.masking [NAME...]"""

import random
import string
import sys
import time
from pathlib import Path

from testledger.masking import Masker
from testledger.model import Request, Response, Run, Status, Step, TestResult
from testledger.settings.schema import MaskingSettings

LINES = (
    "INFO  [worker-{n}] GET https://api.example.test/v1/orders/{n}?page=2&sort=created 200 in {n} ms",
    "DEBUG cache miss for key user:{n}, loading from the database",
    "INFO  token refreshed for user {n}, expires_in=3600",
    "DEBUG SELECT id, total FROM orders WHERE customer_id = {n} ORDER BY created_at DESC LIMIT 20",
    "WARN  retrying the request after a timeout (attempt 2 of 5) request_id={hex}",
    "INFO  pass {n} of the import finished: rows={n} skipped=0 token_count={n}",
    'DEBUG response {{"id": {n}, "status": "shipped", "items": 3, "currency": "EUR"}}',
    "INFO  com.example.shop.OrderService - order {n} moved from PAID to PACKED",
    "INFO  password policy checked for account {n}, session started",
    "DEBUG connection pool: active=3 idle=7 waiting=0 trace={hex}",
)
TRACE = "".join(
    f'  File "shop/orders/step_{n}.py", line {n}, in handle\n    result = handler(request)\n' for n in range(12)
)
CI_VARIABLES = {"DEPLOY_TOKEN": "q7Lw2Zr9Xk4Vb8Nc1Md6", "DB_PASSWORD": "Vb8!Nc1-Md6"}


def log(rng, lines):
    chosen = rng.choices(LINES, k=lines)
    return "".join(
        f"2026-03-01 10:00:00 {line}\n".format(n=rng.randrange(999), hex=rng.randbytes(8).hex()) for line in chosen
    )


def secret(rng):
    return "".join(rng.choices(string.ascii_letters + string.digits, k=32))


def suite(rng, size, extra=lambda: "", one_failure_in=100):
    tests = [TestResult(f"test_case_{n}", Status.PASSED, f"tests.shop.TestPart{n // 25}", 0.1) for n in range(size)]
    for test in tests[::10]:
        test.output = log(rng, 26) + extra()
    for test in tests[::one_failure_in]:
        test.status, test.message, test.trace = Status.FAILED, f"assert {test.name} == 4", TRACE + test.name
    return tests


def parametrized(rng):
    names = ["login", *["matmul", "parse", "render"] * 6]
    parts = ("float32", "cpu", "eager", "chromium", "True", "row_major")
    return [
        TestResult(f"test_{rng.choice(names)}_{n // 50}[{'-'.join(rng.sample(parts, 2))}-{n}]", Status.PASSED)
        for n in range(100_000)
    ]


def flows(rng):
    def step():
        body = {"items": [{"id": n, "name": f"item {rng.randrange(10**6)}", "tags": ["a", "b"]} for n in range(40)]}
        request = Request("GET", "https://api.example.test/items", {"Authorization": f"Bearer {token}"})
        return Step("List", Status.PASSED, source="get: /items", request=request, response=Response(200, body=body))

    token = secret(rng)
    return [TestResult(f"flow {n}", Status.PASSED, steps=(step(), step(), step())) for n in range(2000)]


def one_log(text):
    return [TestResult("test_log", Status.PASSED, output=text)]


def java_trace(rng, frames):
    owners = (
        "UsernamePasswordAuthenticationFilter",
        "TokenService",
        "OrderController",
        "BCryptPasswordEncoder",
        "Method",
    )
    methods = "doFilter", "invoke", "authenticate", "login", "lambda$handle$2"
    return "".join(
        f"\tat com.example.shop.security.{owner}.{rng.choice(methods)}({owner}.java:{rng.randrange(1, 1200)})\n"
        for owner in rng.choices(owners, k=frames)
    )


def source_code():
    """The most varied text at hand. It shows when the rules' automata have too many states."""
    files = sorted(Path(string.__file__).parent.parent.glob("[a-z]*.py"))
    return [TestResult(file.name, Status.PASSED, output=file.read_text()) for file in files]


WORKLOADS = {
    "200 tests": lambda rng: (suite(rng, 200), {}),
    "100,000 tests": lambda rng: (suite(rng, 100_000), {}),
    "100,000 tests, 9% failing": lambda rng: (suite(rng, 100_000, one_failure_in=11), {}),
    "100,000 tests, secret variables": lambda rng: (suite(rng, 100_000), CI_VARIABLES),
    "100,000 tests, 10,000 secrets": lambda rng: (suite(rng, 100_000, lambda: f"api_key={secret(rng)}\n"), {}),
    "100,000 tests with parameters": lambda rng: (parametrized(rng), {}),
    "2,000 flows": lambda rng: (flows(rng), {}),
    "one large log": lambda rng: (one_log(log(rng, 10_000) * 100), CI_VARIABLES),
    "one coloured log": lambda rng: (
        one_log(log(rng, 10_000).replace("INFO", "\x1b[32mINFO\x1b[0m") * 20),
        CI_VARIABLES,
    ),
    "stack traces": lambda rng: (
        [TestResult(f"test_{n}", Status.FAILED, trace=java_trace(rng, 60)) for n in range(4000)],
        {},
    ),
    "source code": lambda _: (source_code(), {}),
    "one line of keys": lambda _: (one_log("password=" * 1_000_000), {}),
}


def main():
    for name, workload in WORKLOADS.items():
        if sys.argv[1:] and name not in sys.argv[1:]:
            continue
        tests, environ = workload(random.Random(1))
        megabytes = sum(len(test.output) + len(test.trace) for test in tests) / 1e6
        started = time.process_time()
        run = Masker(MaskingSettings(), environ).mask(Run(tests=tests))
        seconds = time.process_time() - started
        print(
            f"{name:34}{seconds:8.3f} s{megabytes:7.1f} MB of logs{megabytes / seconds:6.0f} MB/s{run.masked:8,} masked"
        )


if __name__ == "__main__":
    main()
