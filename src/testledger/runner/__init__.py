"""Running a test command and passing its output on, masked."""
