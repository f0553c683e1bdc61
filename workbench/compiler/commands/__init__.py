"""Compilers' command lines as data. None is ever run from here."""
