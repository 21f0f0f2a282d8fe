"""Reads the files of a Parquet reference set: .zmetadata, and <variable>/refs.<N>.parq."""

from typing import Any

from reaper.evidence.references.json_form import load_object
from reaper.evidence.references.limits import MAX_PARQUET_ROWS, BadSet, Targets, check_size

MAGIC = b"PAR1"
METADATA = ".zmetadata"


def check_metadata(data: bytes) -> None:
    document = load_object(data)
    if "record_size" not in document:
        raise BadSet("does not belong to a Parquet reference set. Narrow the pattern.")
    # Kerchunk empties the directory first and fills in the metadata last.
    if not document.get("metadata"):
        raise BadSet("is not completely written. If no writer is at work, write it again.")


def parquet_targets(data: bytes) -> set[str]:
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError:
        raise BadSet("is in Parquet form. Install Reaper's extra 'parquet'.") from None
    try:
        footer = pyarrow.parquet.read_metadata(pyarrow.BufferReader(data))
        if not _has_paths(footer):
            return set()
        # Read as a dictionary, a URL that a million rows share is held once.
        file = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(data), read_dictionary=["path"])
        targets = Targets()
        for batch in file.iter_batches(columns=["path"], use_threads=False):
            for url in batch.column(0).drop_null().unique().to_pylist():
                targets.add(_text(url))
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        raise BadSet(f"is not valid Parquet ({str(error)[:200]!r}). Write it again.") from error
    return targets.urls


def _has_paths(footer: Any) -> bool:
    names = footer.schema.names
    if "path" not in names:
        if "raw" in names:
            return False  # Only inline data.
        raise BadSet("has no column 'path', so it is not a reference set. Narrow the pattern.")
    groups = [footer.row_group(number) for number in range(footer.num_row_groups)]
    if sum(group.num_rows for group in groups) > MAX_PARQUET_ROWS:
        raise BadSet(f"has more than {MAX_PARQUET_ROWS:,} rows. Use a smaller record_size.")
    # Not the size of the one column: on a damaged file, asking for that aborts the process.
    check_size(sum(group.total_byte_size for group in groups))
    return True


def _text(url: object) -> str:
    if isinstance(url, bytes):
        url = url.decode(errors="surrogateescape")
    if not isinstance(url, str) or not url:
        raise BadSet("has a path that is not a URL. Write it again with full URLs.")
    return url
