"""Weka's ARFF: declared columns, and then rows as in CSV."""

import re

from smo._tables.delimited import Dialect, Parsed, body_of
from smo._tables.header import names_in

_START = re.compile(r"(?:\s*+%.*+)*+\s*+@relation\s", re.IGNORECASE)
_ATTRIBUTE = re.compile(
    r"""^[ \t]*@attribute[ \t]+(?:'(.*?)'|"(.*?)"|([^\s{]+))[ \t]*(.*)""", re.I | re.M
)

_QUOTED_OR_COMMENT = re.compile(
    r"""(?<![^\s,])(?:('(?:[^'\\\n]|\\.)*+')|"((?:[^"\\\n]|\\.)*+)")|(?<!\S)%.*"""
)


def is_arff(text: str) -> bool:
    return _START.match(text) is not None


def _in_single_quotes(found: re.Match[str]) -> str:
    """Either quote may enclose a cell, and the reader takes one. A comment becomes nothing."""
    if found[2] is None:
        return found[1] or ""
    return "'" + re.sub(r"(\\.)|'", lambda mark: mark[1] or r"\'", found[2]) + "'"


def parse(text: str) -> Parsed:
    data = re.search(r"^[ \t]*@data\s*$", text, re.I | re.M)
    attributes = _ATTRIBUTE.findall(text, 0, data.start()) if data else []
    if not data or not attributes:
        raise ValueError("it is ARFF, but lacks its @attribute lines or its @data")
    if re.search(r"^[ \t]*\{", text[data.end() :], re.M):
        raise ValueError("it is ARFF with sparse rows; save it with all values, or as LIBSVM's")
    rows = _QUOTED_OR_COMMENT.sub(_in_single_quotes, f"{text}\n")
    line = text.count("\n", 0, data.end()) + 2
    columns, notes = body_of(rows, line, Dialect(",", "'", "\\"), len(attributes))
    return Parsed(
        names_in(["".join(attribute[:3]) for attribute in attributes]),
        columns,
        ",",
        "in ARFF",
        notes,
        [place for place, (*_, kind) in enumerate(attributes) if kind.startswith("{")],
    )
