"""From a path to bytes, and from bytes to lines of text."""

import codecs
import gzip
import re
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import polars as pl

from separatrix._core.errors import DataError, ParameterError
from separatrix._core.paths import expanded
from separatrix._tables import limits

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
    with open_bytes(path, source) as stream:
        chunks, size = [], 0
        while chunk := stream.read(_CHUNK):
            chunks.append(chunk)
            size += len(chunk)
            limits.check_bytes(size, source)
        return b"".join(chunks)


@contextmanager
def open_bytes(path: str, source: str) -> Iterator[Any]:
    """Yield a stream of the same."""
    with reading_errors(source), ExitStack() as stack:
        stream: Any = sys.stdin.buffer if path == "-" else None
        if stream is None:
            stream = stack.enter_context(expanded(path).open("rb"))
        if hasattr(stream, "peek") and stream.peek(2)[:2] == b"\x1f\x8b":
            stream = stack.enter_context(gzip.GzipFile(fileobj=stream))
        yield stream


@contextmanager
def reading_errors(source: str) -> Iterator[None]:
    try:
        yield
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise DataError(f"{source} is a damaged gzip file ({error}). Get a fresh copy.") from None
    except OSError as error:
        raise DataError(f"Cannot read {source}: {error.strerror}. Check the path.") from None


def decode(
    data: bytes, source: str, encoding: str | None, notes: list[str], usual: str | None = None
) -> str:
    """Return the text, with every line ending in a line feed. `usual` is training's encoding."""
    try:
        text = data.decode(encoding or _marked_encoding(data) or "utf-8")
    except (LookupError, UnicodeError):
        text = data.decode(_choose(lambda: [data], data, source, encoding, notes, usual))
    check_is_text(text, source)
    return normalise_newlines(text, True, True)


def encoding_of(
    path: str, source: str, head: bytes, encoding: str | None, notes: list[str], usual: str | None
) -> str:
    """Return the codec that `decode` would take, in a form that can start at any character."""

    def chunks() -> Iterator[bytes]:
        with open_bytes(path, source) as stream:
            while chunk := stream.read(_CHUNK // 8):
                yield chunk

    codec = codecs.lookup(_choose(chunks, head, source, encoding, notes, usual)).name
    if codec in ("utf-16", "utf-32"):
        return codec + ("-be" if head.startswith((codecs.BOM_BE, codecs.BOM_UTF32_BE)) else "-le")
    if codec.startswith(("iso2022", "utf-7", "hz")):  # A byte's meaning depends on earlier lines.
        raise DataError(f"{source} cannot be read in blocks as {codec}. Save it as UTF-8.")
    return codec.removesuffix("-sig")


def _choose(
    chunks: Callable[[], Iterable[bytes]],
    head: bytes,
    source: str,
    encoding: str | None,
    notes: list[str],
    usual: str | None,
) -> str:
    """Return a codec that reads all the `chunks`, of which `head` is the start."""
    chosen = encoding or _marked_encoding(head)
    if chosen in ("utf-16", "utf-32") and not head.startswith(tuple(dict(_MARKS))):
        chosen += "-le"  # Only a decoder of whole files goes without the mark.
    try:
        line = _first_bad_line(chunks(), chosen or "utf-8")
    except LookupError:
        raise ParameterError(f"--encoding {encoding!r} is not a known text encoding.") from None
    if line is None:
        return chosen or "utf-8"
    if chosen:
        raise DataError(f"{source}, line {line}: the text is not {chosen}. Give its --encoding.")
    codec = None
    with suppress(LookupError):
        is_legacy = usual and not codecs.lookup(usual).name.startswith("utf")
        if usual and is_legacy and _first_bad_line(chunks(), usual) is None:
            codec = usual
    name = codec or "Windows-1252"
    notes.append(f"Line {line} is not UTF-8, so the file was read as {name} (see --encoding).")
    # Five bytes have no meaning in Windows-1252.
    return codec or ("latin-1" if _first_bad_line(chunks(), "cp1252") else "cp1252")


def _first_bad_line(chunks: Iterable[bytes], codec: str) -> int | None:
    with suppress(UnicodeError):
        b"x".decode(codec)  # Only this way is a codec that is not for text refused.
    decoder, line = codecs.getincrementaldecoder(codec)(), 1
    try:
        for chunk in chunks:
            decoder.decode(chunk)
            line += chunk.count(b"\n")
        decoder.decode(b"", final=True)
    except UnicodeError as error:
        return line + bytes(getattr(error, "object", b"")).count(
            b"\n", 0, getattr(error, "start", 0)
        )
    return None


def check_is_text(text: str, source: str) -> None:
    sample = text[:8192]
    # Fixed-width exports pad a cell with NULs, so those count only when they are everywhere.
    controls = len(_CONTROL.findall(sample.replace("\0", "")))
    if controls > 2 + len(sample) / 100 or sample.count("\0") > len(sample) / 2:
        raise DataError(
            f"{source} is not text, nor a table in a known format. Save it as CSV, or give its"
            " --encoding."
        )


def normalise_newlines(text: str, is_first: bool, is_last: bool) -> str:
    """End every line in a line feed, and drop the marks of a file's start and end."""
    text = text.lstrip("\ufeff" * is_first).rstrip("\x1a" * is_last).replace("\0", "")
    if "\r" not in text:
        return text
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


def split_lines(text: str, source: str, first: int = 1) -> pl.Series:
    lines = pl.Series(text.split("\n"), dtype=pl.String)
    too_long = (lines.str.len_chars() > limits.MAX_LINE_LENGTH).arg_true()
    if len(too_long):
        raise DataError(
            f"{source}, line {too_long[0] + first}: the line is longer than the limit of"
            f" {limits.MAX_LINE_LENGTH:,} characters. Check that each row has a line of its own."
        )
    return lines
