"""The `xel` command line: one module for each command or group of commands."""

from pipelines.cli.run import main, run_command

__all__ = ["main", "run_command"]
