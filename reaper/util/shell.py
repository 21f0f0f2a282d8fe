"""Commands for people to copy, from a terminal, a message or a page."""

import os
import re
import shlex
from itertools import groupby

# Where a tag, a link or a chat mention could begin. The @ of a mail address is none.
MARKUP = re.compile(r"(<|\]|(?<!\w)@|@(?=everyone|here|channel)|@(?![\w-]+\.\w))")


def quoted(text: str) -> str:
    """`text` as one word for a shell, on one line, and with nothing that a chat would act on."""
    words = []
    for is_plain, stretch in groupby(text, str.isprintable):
        chars = "".join(stretch)
        if is_plain:
            words.append(MARKUP.sub(r"\1''", shlex.quote(chars)))
        else:
            words.append("$'" + "".join(f"\\{byte:03o}" for byte in os.fsencode(chars)) + "'")
    return "".join(words)


def command(*arguments: str) -> str:
    return " ".join(["reaper", *map(quoted, arguments)])
