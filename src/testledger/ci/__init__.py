"""Life in CI: running the test command, the gate, and what a host shows."""
