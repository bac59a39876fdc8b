"""The ``smo`` command. This module only parses arguments, so that ``--help`` answers at once."""

import argparse
import io
import re
import sys
import warnings
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any, NoReturn

TYPES = ["c-svc", "nu-svc", "one-class", "epsilon-svr", "nu-svr"]
#: LIBSVM's five, in the order of their numbers, and then ours.
KERNELS = ["linear", "poly", "rbf", "sigmoid", "precomputed", "laplacian", "chi2", "intersection"]


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message}\n")


class _Version(argparse.Action):
    """Unlike argparse's own, it looks the version up only when it is asked for."""

    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> NoReturn:
        print(f"smo {import_module('smo').__version__}")
        parser.exit()


def _one_of(names: list[str]) -> Callable[[str], str]:
    def choice(word: str) -> str:
        numbered = {str(number): name for number, name in enumerate(names[:5])}
        name = numbered.get(word, word.lower().replace("_", "-").replace("polynomial", "poly"))
        if name not in names:
            raise argparse.ArgumentTypeError(f"{word!r} is not 0 to 4 or one of {', '.join(names)}")
        return name

    return choice


def _kind(word: str) -> tuple[str, str]:
    name, equals, kind = word.rpartition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{word!r} is not NAME=KIND")
    return name, kind


def _gamma(word: str) -> float | str:
    return word if word in ("scale", "auto") else float(word)


def _add_training_options(train: argparse.ArgumentParser) -> None:
    add = train.add_argument
    add("--target", metavar="NAME", help="a table's column to predict (default: the last)")
    add(
        "--ignore",
        action="append",
        metavar="NAMES",
        help="columns to leave out, with commas between",
    )
    add(
        "--kind",
        action="append",
        type=_kind,
        metavar="NAME=KIND",
        help="number, category, text, duration, date, day-first or month-first (default: detect)",
    )
    add("--incremental", action="store_true", help="keep the rows, for 'smo update' and 'forget'")
    add("--key", metavar="NAME", help="the column by which 'smo forget --keys' finds rows")
    add("--format", choices=["smo", "libsvm"], default="smo", help="of the model (default: smo)")
    add("--jobs", type=int, dest="n_jobs", metavar="N", help="threads (default: all cores)")

    add = train.add_argument_group("choosing the model, for a table or with --tune").add_argument
    add("--tune", action="store_true", help="learn the kernel, and the parameters not given")
    add("--scoring", metavar="NAME", help="scikit-learn's name of the score to aim at, such as f1")
    add("--cv", type=int, metavar="N", help="the search's folds (default: 3 to 5)")
    add("--groups", metavar="NAME", help="a column whose equal values stay in one fold")
    add("--max-time", type=float, metavar="SECONDS", help="for reading, search and fit together")

    add = train.add_argument_group("svm-train's options").add_argument
    add(
        "-s",
        "--type",
        type=_one_of(TYPES),
        help=f"0 to 4, or {', '.join(TYPES)} (default: c-svc; for a table, by its target)",
    )
    add(
        "-t",
        "--kernel",
        type=_one_of(KERNELS),
        help=f"0 to 4, or {', '.join(KERNELS)} (default: rbf)",
    )
    add("-d", "--degree", type=int, help="of the poly kernel (default: 3)")
    add(
        "-g",
        "--gamma",
        type=_gamma,
        help="a number, scale or auto (default: 1 / features; for a table, scale)",
    )
    add("-r", "--coef0", type=float, help="of the poly and sigmoid kernels (default: 0)")
    add("-c", "--cost", type=float, dest="C", help="of a margin error (default: 1)")
    add(
        "-n",
        "--nu",
        type=float,
        help="of nu-svc, one-class and nu-svr (default: 0.5; for a table, 0.05)",
    )
    add("-p", "--epsilon", type=float, help="of epsilon-svr (default: 0.1)")
    add("-m", "--cache-size", type=float, metavar="MB", help="(default: 200)")
    add("-e", "--tol", type=float, help="the greatest KKT gap (default: 0.001)")
    add("-h", "--shrinking", type=int, choices=[0, 1], help="(default: 1)")
    add(
        "-b", "--probability", type=int, choices=[0, 1], help="calibrate probabilities (default: 0)"
    )
    add(
        "--weight",
        nargs=2,
        action="append",
        metavar=("LABEL", "W"),
        help="multiplies a class's cost; also -wLABEL W",
    )
    add("-v", "--folds", type=int, metavar="N", help="cross-validate, and save no model")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="smo", description="Fast, exact support vector machines.")
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(dest="command", required=True)
    data = "a file in LIBSVM's format, or a table in CSV, TSV or ARFF; it may be compressed"

    # As in svm-train, -h is shrinking.
    train = commands.add_parser("train", help="fit a model", add_help=False)
    train.add_argument("data", metavar="DATA", help=data)
    train.add_argument(
        "model", metavar="MODEL", nargs="?", help="(default: DATA's name plus .model)"
    )
    train.add_argument("--help", action="help", help="show this help message and exit")
    _add_training_options(train)

    predict = commands.add_parser("predict", help="predict, and score where the target is present")
    predict.add_argument("data", metavar="DATA", help=data)
    predict.add_argument("model", metavar="MODEL", help="saved by smo or by LIBSVM")
    predict.add_argument("out", metavar="OUT", nargs="?", help="(default: standard output)")
    predict.add_argument(
        "-b", "--probability", type=int, choices=[0, 1], help="also give probabilities"
    )

    update = commands.add_parser("update", help="add rows to a model trained with --incremental")
    update.add_argument("model", metavar="MODEL")
    update.add_argument("data", metavar="DATA", help=data)

    forget = commands.add_parser("forget", help="remove rows from such a model, and from its file")
    forget.add_argument("model", metavar="MODEL")
    add = forget.add_mutually_exclusive_group(required=True).add_argument
    add("--ids", nargs="+", type=int, metavar="ID", help="places among all rows given, from 0")
    add("--keys", nargs="+", metavar="VALUE", help="values of the column that --key named")

    commands.add_parser("info", help="describe a model").add_argument("model", metavar="MODEL")
    commands.add_parser("demo", help="race scikit-learn on its digits")
    for command in (train, predict, update):
        add = command.add_argument_group("reading a table (default: detect)").add_argument
        add("--header", choices=["yes", "no"], help="whether it has one")
        add(
            "--separator", metavar="MARK", help="one character, tab, or space for any run of spaces"
        )
        add("--decimal", choices=[".", ","], metavar="MARK", help="a point or a comma")
        add("--encoding", metavar="NAME", help="such as cp1252; needed unless it is Unicode")
    for command in (train, predict, update, forget):
        command.add_argument(
            "-q", "--quiet", action="store_true", help="print only errors and warnings"
        )
    return parser


def _spelled_out(arguments: Sequence[str]) -> list[str]:
    """Rewrites what argparse cannot take: -wLABEL, and negative numbers that look like options."""
    if list(arguments) == ["train", "-h"]:
        return ["train", "--help"]
    words = []
    for word in arguments:
        if word.startswith("-w") and len(word) > 2:
            words += ["--weight", f" {word[2:]}"]
        else:
            words.append(f" {word}" if re.fullmatch(r"-[\d.]+([eE][-+]?\d+)?", word) else word)
    return words


def _complain(kind: str, message: Any) -> None:
    print(f"smo: {kind}: {' '.join(str(message).split())}", file=sys.stderr)


def main(arguments: Sequence[str] | None = None) -> int:
    # Into a file or a pipe, Windows would write a code page that lacks most labels' letters.
    if sys.platform == "win32" and isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", newline=None if sys.stdout.isatty() else "\n")
    parser = _parser()
    options, extra = parser.parse_known_args(
        _spelled_out(sys.argv[1:] if arguments is None else arguments)
    )
    # argparse gives up on an optional file name when an option comes before it.
    last = {"train": "model", "predict": "out"}.get(options.command)
    if last and getattr(options, last) is None and len(extra) == 1 and not extra[0].startswith("-"):
        setattr(options, last, extra.pop())
    if extra:
        parser.error(f"unrecognized arguments: {' '.join(extra)}")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: _complain("warning", message)
            import_module(f"smo._command.{options.command}").run(options)
    except OSError as error:
        _complain("error", f"{error.filename}: {error.strerror}" if error.filename else error)
    except (ValueError, MemoryError) as error:
        _complain("error", "out of memory" if isinstance(error, MemoryError) else error)
    except KeyboardInterrupt:
        return 130
    else:
        return 0
    return 1
