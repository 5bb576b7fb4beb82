"""The `nd-automl` command. Each subcommand's module is imported only when it runs."""

import importlib
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Any

from nd_automl.cli.arguments import parser


def main(argv: Sequence[str] | None = None) -> int:
    args = parser().parse_args(argv)
    args.words = sys.argv[1:] if argv is None else [*argv]
    try:
        from nd_automl.cli.output import say
        from nd_automl.model.dataset import AuditWarning
        from nd_automl.signals import sigterm_as_ctrl_c

        def show_warning(message: Any, *_: Any, **__: Any) -> None:
            say(f"Warning: {message}")

        with warnings.catch_warnings(), sigterm_as_ctrl_c():
            warnings.showwarning = show_warning
            warnings.filterwarnings("ignore", category=AuditWarning)  # it is said in our options
            return importlib.import_module(f"nd_automl.cli.{args.command}").run(args) or 0
    except BrokenPipeError:  # as in `nd-automl predict ... | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (ValueError, OSError, ImportError) as error:
        say(f"nd-automl: error: {error}")
        return 2
    except KeyboardInterrupt:
        print(
            "\nStopped." + " The same command resumes." * (args.command == "fit"), file=sys.stderr
        )
        return 130
