"""The `xel` command: parse, run, print, and turn errors into one message and an exit status."""

import json
import os
import sys
from collections.abc import Sequence

from pipelines.cli.parser import build_parser
from xel_model.errors import JobError, UserError
from xel_model.lifetime import collect_seldom, exit_quickly

FAILED, USER_ERROR, INTERRUPTED = 1, 2, 130
# Set before the libraries load. NumPy's work here is too fine-grained for threads.
_ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",
    "TOKENIZERS_PARALLELISM": "false",
    "GRPC_VERBOSITY": "NONE",
    "PYTHONSAFEPATH": "1",
}
_CLOUD_LIBRARIES = ("botocore", "boto3", "google")


def _run(arguments: Sequence[str] | None) -> int:
    parser = build_parser()
    options, others = parser.parse_known_args(arguments)
    if options.version:
        from importlib.metadata import version

        print(f"xel {version('xel')}")
        return 0
    if others and not options.takes_beam_options:
        parser.error(f"unknown argument {others[0]}")
    if not options.command:
        parser.error("give a command")
    for name, value in _ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    collect_seldom()
    options.beam_arguments = others
    result, text = options.run(options)
    if result is not None:
        encoding = sys.stdout.encoding or "utf-8"
        shown = json.dumps(result, ensure_ascii=encoding.lower() != "utf-8", indent=2) if options.json else text
        print(shown.encode(encoding, "backslashreplace").decode(encoding))
    return FAILED if isinstance(result, dict) and result.get("failures") else 0


def _fail(message: object, status: int) -> int:
    if os.environ.get("XEL_DEBUG"):
        raise
    print(f"xel: {message}", file=sys.stderr)
    return status


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        return _run(arguments)
    except UserError as error:
        return _fail(error, USER_ERROR)
    except JobError as error:
        return _fail(error, FAILED)
    except KeyboardInterrupt:
        return _fail("Interrupted. The same command goes on from what is finished.", INTERRUPTED)
    except BrokenPipeError:  # as in `xel ... | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (PermissionError, NotADirectoryError, IsADirectoryError, FileExistsError, FileNotFoundError) as error:
        return _fail(f"{error}. Check the path and its permissions.", USER_ERROR)
    except OSError as error:
        return _fail(f"{error}. Mend that, and run the same command to go on.", FAILED)
    except Exception as error:
        if type(error).__module__.partition(".")[0] not in _CLOUD_LIBRARIES:
            raise
        return _fail(
            f"The object store failed: {error}. Check the bucket and the credentials, and run again.", USER_ERROR
        )


def run_command() -> None:
    exit_quickly(main)
