"""Running a captured dispatch again, with its own shader or another."""
