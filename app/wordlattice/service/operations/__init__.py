"""The work behind routes, jobs and commands: each operation with its options and its reply."""
