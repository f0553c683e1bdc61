"""Other machines for the tests: real ssh and adb servers on this one, and a cable to pull."""
