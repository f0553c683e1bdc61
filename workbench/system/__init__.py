"""All that depends on the operating system. tests/system/test_seam.py keeps it out of the rest."""
