"""Reads the paths in Git's index. Running `git` in a user's repository would run their code."""

from reaper.errors import Flaw

MAX_INDEX_BYTES = 256 * 2**20
_STAT_BYTES, _EXTENDED, _LONGEST = 40, 0x4000, 0xFFF


def tracked_folders(index: bytes) -> set[str]:
    """Those that hold a tracked file at any depth, or are a submodule. Raises Flaw."""
    if index[:4] == b"DIRC" and int.from_bytes(index[4:8]) in (2, 3, 4):
        for hash_bytes in (20, 32):  # the file does not say whether it is SHA-1 or SHA-256
            if (folders := _folders(index, hash_bytes)) is not None:
                return folders
    raise Flaw("it is damaged, or of a later Git")


def _folders(index: bytes, hash_bytes: int) -> set[str] | None:
    """None if the entries do not add up."""
    is_packed, start, path = index[7] == 4, 12, b""
    folders: set[bytes] = set()
    for _ in range(int.from_bytes(index[8:12])):
        at = start + _STAT_BYTES + hash_bytes
        flags = int.from_bytes(index[at : at + 2])
        at += 4 if flags & _EXTENDED else 2
        dropped, at = _varint(index, at) if is_packed else (len(path), at)
        if (end := index.find(b"\0", at)) < 0 or dropped > len(path):
            return None
        path = path[: len(path) - dropped] + index[at:end]
        if min(len(path), _LONGEST) != flags & _LONGEST or len(path) > 2 * _LONGEST:
            return None
        is_submodule = index[start + 26] >> 4 == 0b1110
        folder = path if is_submodule else path.rpartition(b"/")[0]
        while folder and folder not in folders:
            folders.add(folder)
            folder = folder.rpartition(b"/")[0]
        start = end + 1 if is_packed else start + (end - start + 8) // 8 * 8
    rest = index[start:]  # the checksum, after extensions with names such as TREE
    if len(rest) != hash_bytes and not (len(rest) > hash_bytes and rest[:4].isalpha()):
        return None
    return {folder.decode(errors="surrogateescape") + "/" for folder in folders}


def _varint(data: bytes, at: int) -> tuple[int, int]:
    value = -1
    for end, byte in enumerate(data[at : at + 4], at + 1):
        value = (value + 1) << 7 | byte & 0x7F
        if byte < 0x80:
            return value, end
    return 0, len(data)
