"""Weka's ARFF: declared columns, and then rows as in CSV."""

import re

from smo._tables.delimited import Dialect, Parsed, body_of, start_of
from smo._tables.header import names_in

_START = re.compile(r"(?:\s*+%.*+)*+\s*+@relation\s", re.IGNORECASE)
_ATTRIBUTE = re.compile(
    r"""^[ \t]*@attribute[ \t]+(?:'(.*?)'|"(.*?)"|([^\s{]+))[ \t]*(.*)""", re.I | re.M
)


def is_arff(text: str) -> bool:
    return _START.match(text) is not None


def parse(text: str) -> Parsed:
    data = re.search(r"^[ \t]*@data\s*$", text, re.I | re.M)
    attributes = _ATTRIBUTE.findall(text, 0, data.start()) if data else []
    if not data or not attributes:
        raise ValueError("it is ARFF, but lacks its @attribute lines or its @data")
    if re.search(r"^[ \t]*\{", text[data.end() :], re.M):
        raise ValueError("it is ARFF with sparse rows; save it with all values, or as LIBSVM's")
    rows = re.sub(r"(?m)^%.*", "", f"{text}\n")
    line = text.count("\n", 0, data.end()) + 2
    quote = '"' if re.search(r'(?m)(^|,) *"', rows[start_of(rows, line) :]) else "'"
    columns, notes = body_of(rows, line, Dialect(",", quote, "\\"), len(attributes))
    return Parsed(
        names_in(["".join(attribute[:3]) for attribute in attributes]),
        columns,
        ",",
        "in ARFF",
        notes,
        [place for place, (*_, kind) in enumerate(attributes) if kind.startswith("{")],
    )
