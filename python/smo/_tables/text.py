"""From a file to its text."""

import bz2
import gzip
import io
import json
import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

_LABEL = r"[-+]?(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?"
#: A whole line in LIBSVM's format, perhaps with several labels, or as much as the text has of it.
LIBSVM_ROW = re.compile(
    rf"^[ \t]*+{_LABEL}(?:, ?{_LABEL})*+(?:[ \t]++qid:\d+)?(?:[ \t]++\d++:[^\s:,;]++)++"
    r"[ \t]*+(?:#|$|\d++:?\Z)",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Text:
    content: str  #: With "\n" for every line end.
    encoding: str


def _only_member(content: bytes) -> bytes:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        names = [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX" not in n]
        if {"[Content_Types].xml", "content.xml"} & set(names):
            raise ValueError("it is a spreadsheet's own file; save it as CSV")
        if len(names) != 1:
            raise ValueError(f"it is a ZIP archive of {len(names)} files, and not of one table")
        return archive.read(names[0])


#: By the bytes that each kind of file starts with.
_UNPACKERS: dict[bytes, Callable[[bytes], bytes]] = {
    b"\x1f\x8b": gzip.decompress,
    **{b"BZh%d1AY&SY" % level: bz2.decompress for level in range(1, 10)},
    b"\xfd7zXZ\0": lzma.decompress,
    b"PK\3\4": _only_member,
}
_NOT_TEXT = {
    b"\xd0\xcf\x11\xe0": "a spreadsheet's own file; save it as CSV",
    b"PAR1\x15": "a Parquet file; give it to smo.train as a frame, or save it as CSV",
    b"\x28\xb5\x2f\xfd": "compressed with Zstandard; unpack it",
}
_DAMAGE = (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


def read_text(path: str | os.PathLike[str], encoding: str | None = None) -> Text:
    """Unpacked, if it is compressed."""
    content = Path(path).expanduser().read_bytes()
    for start, unpack in _UNPACKERS.items():
        if content.startswith(start):
            try:
                content = unpack(content)
            except _DAMAGE as error:
                raise ValueError(f"it is compressed, and cannot be unpacked: {error}") from None
    for start, what in _NOT_TEXT.items():
        if content.startswith(start):
            raise ValueError(f"it is {what}")
    if content.startswith((b"ustar\0", b"ustar  \0"), 257):
        raise ValueError("it is a tar archive; unpack it")
    # Unicode's encodings show in the first bytes; the others cannot be told apart.
    codec = encoding or json.detect_encoding(content)
    name = codec.upper().removesuffix("-SIG")
    try:
        text = content.decode(codec).removeprefix("\ufeff")
    except LookupError:
        raise ValueError(f"the encoding {encoding!r} is unknown") from None
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise ValueError(
            f"line {line}: it is not {name} text; name its encoding, "
            "such as cp1252 for Excel in Western Europe and America (encoding= or --encoding)"
        ) from None
    if not text or text.isspace():
        raise ValueError("it is empty")
    return Text(text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text, name)
