"""Running a workload with instrumented code in place of its own, and reading what that logs."""
