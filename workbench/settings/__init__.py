"""The options: what each is, and the values that are in force."""
