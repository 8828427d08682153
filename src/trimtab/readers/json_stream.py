"""Walking a JSON document that is too large to hold, one value at a time."""

import json
import re
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import IO, Any

from trimtab.errors import InputError

MAX_VALUE_CHARS = 1 << 26
_CHUNK = 1 << 20
_SPACE = re.compile(r"\s*")


class JsonStream:
    """Fractions come as Decimal, so that epoch times keep every digit."""

    def __init__(self, text: IO[str], path: Path) -> None:
        self._text = text
        self._path = path
        self._buffer = ""
        self._at = 0
        self._dropped = 0  # the characters before the buffer
        self._decode = json.JSONDecoder(parse_float=Decimal).raw_decode

    def error(self, cause: str, at: int | None = None) -> InputError:
        in_buffer = self._at if at is None else at
        return InputError(f"{self._path}, character {self._dropped + in_buffer:,}: {cause}")

    def _read_more(self) -> bool:
        more = self._text.read(max(_CHUNK, len(self._buffer) - self._at))
        if more:
            self._buffer = self._buffer[self._at :] + more
            self._dropped += self._at
            self._at = 0
        return bool(more)

    def peek(self) -> str:
        """The next character that is not white space; empty at the end."""
        while True:
            space = _SPACE.match(self._buffer, self._at)
            self._at = space.end() if space else self._at
            if self._at < len(self._buffer) or not self._read_more():
                return self._buffer[self._at : self._at + 1]

    def take(self, allowed: str) -> str:
        character = self.peek()
        if not character or character not in allowed:
            raise self.error(f"expected {' or '.join(allowed)}; the JSON is truncated or corrupt")
        self._at += 1
        return character

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                value, end = self._decode(self._buffer, self._at)
                # A number at the buffer's edge may go on in the next chunk.
                if end < len(self._buffer) - 2 or not self._read_more():
                    self._at = end
                    return value
            except json.JSONDecodeError as error:
                if len(self._buffer) - self._at > MAX_VALUE_CHARS or not self._read_more():
                    limit = f"{MAX_VALUE_CHARS >> 20} MiB"
                    cause = f"bad JSON ({error.msg}): truncated, corrupt, or one value is above {limit}"
                    raise self.error(cause, error.pos) from None
            except (RecursionError, ValueError, ArithmeticError):
                raise self.error("the JSON is nested too deeply, or holds a number too long") from None

    def items(self, may_be_unclosed: bool = False) -> Iterator[Any]:
        self.take("[")
        while self.peek() != "]":
            if may_be_unclosed and not self.peek():
                return
            yield self.value()
            if self.peek() != "]" and (self.peek() or not may_be_unclosed):
                self.take(",")
        self.take("]")

    def keys(self) -> Iterator[Any]:
        """Yields each key of an object; the caller consumes its value."""
        self.take("{")
        while self.peek() != "}":
            key = self.value()
            self.take(":")
            yield key
            if self.peek() != "}":
                self.take(",")
        self.take("}")
