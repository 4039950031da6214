"""From a path to bytes, and from bytes to lines of text."""

import codecs
import gzip
import re
import sys
import zlib
from contextlib import ExitStack, suppress
from typing import Any

import polars as pl

from separatrix._errors import DataError, ParameterError
from separatrix._tables import limits
from separatrix._tables.paths import expanded

_CHUNK = 2**24
# The little-endian mark of UTF-32 begins with that of UTF-16, so it comes first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
)
_CONTROL = re.compile("[\x00-\x08\x0e-\x19\x1c-\x1e]")


def read_bytes(path: str, source: str) -> bytes:
    """Return a file's content, decompressed. The path "-" is standard input."""
    try:
        with ExitStack() as stack:
            stream: Any = sys.stdin.buffer
            if path != "-":
                stream = stack.enter_context(expanded(path).open("rb"))
            if hasattr(stream, "peek") and stream.peek(2)[:2] == b"\x1f\x8b":
                stream = stack.enter_context(gzip.GzipFile(fileobj=stream))
            chunks, size = [], 0
            while chunk := stream.read(_CHUNK):
                chunks.append(chunk)
                size += len(chunk)
                limits.check_bytes(size, source)
            return b"".join(chunks)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise DataError(f"{source} is a damaged gzip file ({error}). Get a fresh copy.") from None
    except OSError as error:
        raise DataError(f"Cannot read {source}: {error.strerror}. Check the path.") from None


def decode(
    data: bytes, source: str, encoding: str | None, notes: list[str], usual: str | None = None
) -> str:
    """Return the text, with every line ending in a line feed. `usual` is training's encoding."""
    chosen = encoding or _marked_encoding(data)
    try:
        text = data.decode(chosen or "utf-8")
    except LookupError:
        raise ParameterError(f"--encoding {encoding!r} is not a known text encoding.") from None
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        if chosen:
            raise DataError(
                f"{source}, line {line}: the text is not {chosen}. Give its --encoding."
            ) from None
        text, name = _decode_otherwise(data, usual)
        notes.append(f"Line {line} is not UTF-8, so the file was read as {name} (see --encoding).")
    sample = text[:8192]
    # Fixed-width exports pad a cell with NULs, so those count only when they are everywhere.
    controls = len(_CONTROL.findall(sample.replace("\0", "")))
    if controls > 2 + len(sample) / 100 or sample.count("\0") > len(sample) / 2:
        raise DataError(
            f"{source} is not text, nor a table in a known format. Save it as CSV, or give its"
            " --encoding."
        )
    text = text.lstrip("\ufeff").rstrip("\x1a").replace("\0", "")
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")


def _marked_encoding(data: bytes) -> str | None:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    # Without a mark, UTF-16 shows itself by a zero in every other byte.
    even, odd = data[:4096:2].count(0), data[1:4096:2].count(0)
    if max(even, odd) > min(len(data), 4096) / 8 + 10 * min(even, odd):
        return "utf-16-le" if odd > even else "utf-16-be"
    return None


def _decode_otherwise(data: bytes, usual: str | None) -> tuple[str, str]:
    """Return text that is not Unicode, and the name of the encoding taken."""
    with suppress(UnicodeError, LookupError):
        if usual and not codecs.lookup(usual).name.startswith("utf"):
            return data.decode(usual), usual
    try:
        return data.decode("cp1252"), "Windows-1252"
    except UnicodeDecodeError:  # Five bytes have no meaning in it.
        return data.decode("latin-1"), "Windows-1252"


def split_lines(text: str, source: str) -> pl.Series:
    lines = pl.Series(text.split("\n"), dtype=pl.String)
    too_long = (lines.str.len_chars() > limits.LONGEST_LINE).arg_true()
    if len(too_long):
        raise DataError(
            f"{source}, line {too_long[0] + 1}: the line is longer than the limit of"
            f" {limits.LONGEST_LINE:,} characters. Check that each row has a line of its own."
        )
    return lines
