"""A file's bytes, unpacked only as far as they fit in memory."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa

from passband.base.errors import PassbandError
from passband.base.memory import require_memory

COMPRESSED = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}
# Reading takes at least this many times the memory of the contents.
_READING_FACTOR = 3
_CHUNK = 2**24


@contextmanager
def parsing(what: str) -> Iterator[None]:
    """Turn whatever another library's parser raises on a damaged file into a PassbandError."""
    try:
        yield
    except PassbandError, PermissionError, MemoryError:
        raise
    except Exception as error:
        cause = " ".join(str(error).split()) or type(error).__name__
        raise PassbandError(f"cannot read this as {what}: {cause}") from None


def require_room(size: float) -> None:
    """Refuse contents of this many bytes, before they are read, if memory would run out."""
    require_memory(_READING_FACTOR * size, f"reading {size / 1e9:,.1f} GB of contents")


def read_bytes(path: Path, encoding: str | None = None) -> bytes:
    """Text in a named ``encoding`` comes back as UTF-8."""
    codec = COMPRESSED.get(path.suffix.lower())
    require_room(path.stat().st_size)
    if codec is None:
        data = path.read_bytes()
    else:
        unpacked = io.BytesIO()
        with parsing(f"a {path.suffix} file"), pa.input_stream(path, codec) as stream:
            while unpacked.write(stream.read(_CHUNK)):
                require_room(unpacked.tell())
        data = unpacked.getvalue()
    if encoding is None:
        return data
    with parsing(f"text in the encoding {encoding!r}"):
        return data.decode(encoding).encode()


def read_text(path: Path, encoding: str | None = None) -> str:
    return read_bytes(path, encoding).decode("utf-8-sig")
