"""Showing results: HTML, plots and reports."""
