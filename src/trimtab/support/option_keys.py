"""Advice for a config's user, who has keys where a command's user has flags."""

import re
from collections.abc import Callable

from trimtab.support.options import Flag, Section

_FLAG = re.compile(r"(?<=\s)--([a-z][a-z-]*)(?![\w=-])")


def with_keys_for_flags(options: type[Section], names: str = "") -> Callable[[str], str]:
    """Return a function that rewords a sentence. A flag that is part of the user's own `names` stays."""
    keys = {}
    for key, field in options.model_fields.items():
        flag = next((extra.name for extra in field.metadata if isinstance(extra, Flag)), None)
        keys[flag or key.replace("_", "-")] = key

    def reworded(flag: re.Match[str]) -> str:
        return f"`{keys[flag[1]]}:`" if flag[1] in keys and flag[0] not in names else flag[0]

    return lambda sentence: _FLAG.sub(reworded, sentence)
