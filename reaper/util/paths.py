"""Relative paths, as stores spell them. A *folder* is a key prefix that ends in a slash."""


def is_clean(path: str) -> bool:
    """Whether a relative path means the same to every store, and stays below its start."""
    return not {"", ".", ".."} & set(path.split("/")) and "\0" not in path


def folders_above(path: str) -> list[str]:
    """`a/b/c` gives the root, `a/` and `a/b/`. A folder is a key prefix; the root is ``""``."""
    folders, end = [""], 0
    while end := path.find("/", end) + 1:
        folders.append(path[:end])
    return folders


def parent_of(path: str) -> str:
    """The folder around a file or a folder: `a/b/c` and `a/b/c/` both give `a/b/`."""
    return path[: path.rfind("/", 0, -1) + 1]


TOP = "\U0010ffff"  # sorts after every other character


def end_of(prefix: str) -> str:
    """The first string that sorts after everything that starts with `prefix`."""
    return prefix[:-1] + chr(ord(prefix[-1]) + 1) if prefix else TOP * 2


def common_start(first: str, second: str) -> str:
    """Character by character, as a store's prefixes go."""
    for index, (ours, theirs) in enumerate(zip(first, second, strict=False)):
        if ours != theirs:
            return first[:index]
    return min(first, second, key=len)
