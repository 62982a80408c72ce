"""The `parzen` command."""

from parzen.cli.process import main

__all__ = ["main"]
