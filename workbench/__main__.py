"""`python -m workbench`."""

from workbench.cli.start import main

main()
