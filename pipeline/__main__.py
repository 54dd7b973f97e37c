"""`python -m pipeline` is the `paclab` command."""

from pipeline.cli import main

main()
