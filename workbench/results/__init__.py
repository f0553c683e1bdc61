"""What every result is, and the history file that stores results."""
