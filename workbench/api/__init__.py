"""The public functions that take many kinds of subject: compare, sweep, explain, inspect, diff."""
