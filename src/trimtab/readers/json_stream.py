"""Walking a JSON document that is too large to hold, a value or a batch of values at a time."""

import json
import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from pathlib import Path
from typing import IO, Any, TypeVar

from trimtab.errors import InputError

Item = TypeVar("Item")

MAX_VALUE_CHARS = 1 << 26
_CHUNK = 1 << 18
_SMALLEST_BATCH_CHARS = 1 << 11
_SPACE = re.compile(r"\s*")
_OPENING = re.compile(r'\{\s*"[^"]*"')


class JsonStream:
    """Parses JSON a value at a time. Fractions come as Decimal, so that epoch times keep every digit."""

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
        """Return the next character that is not white space; empty at the end."""
        while True:
            space = _SPACE.match(self._buffer, self._at)
            self._at = space.end() if space else self._at
            if self._at < len(self._buffer) or not self._read_more():
                return self._buffer[self._at : self._at + 1]

    def take(self, allowed: str) -> str:
        character = self.peek()
        if not character and not self._buffer:
            raise InputError(f"{self._path}: the file is empty")
        if not character or character not in allowed:
            found = repr(character) if character else "the end of the file"
            raise self.error(f"expected {' or '.join(allowed)}, but found {found}; the JSON is truncated or corrupt")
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

    def batches(
        self, decode: Callable[[str], list[Item] | None], convert: Callable[[Any], Item], is_loose: bool = False
    ) -> Iterator[list[Item]]:
        """Yield an array's items. `decode` reads the text of an array quickly, or gives None if it cannot.

        What it cannot read is parsed one value at a time and given to `convert`, so that an error keeps its place.
        A loose array may lack its brackets, and the commas between its objects.
        """
        if not is_loose or self.peek() != "{":
            self.take("[")
        size = _CHUNK
        while self.peek() != "]":
            if is_loose and not self.peek():
                return
            batch = self._batch(decode, size, is_loose)
            if batch:
                size = min(2 * size, _CHUNK)
            elif size > _SMALLEST_BATCH_CHARS:
                size //= 4
                continue
            else:
                batch = [convert(self.value())]
                size = min(2 * size, _CHUNK)
            yield batch
            if self.peek() != "]" and not (is_loose and self.peek() in ("", "{")):
                self.take(",")
        self.take("]")

    def _batch(self, decode: Callable[[str], list[Item] | None], size: int, is_loose: bool) -> list[Item] | None:
        """Decode the items up to the last one, within `size` characters, that seems to open as the first does.

        A wrong guess cuts a string or a nested value in two, and then the text does not decode.
        """
        if len(self._buffer) - self._at < size:
            self._read_more()
        opening = _OPENING.match(self._buffer, self._at)
        if not opening:
            return None
        next_item = self._buffer.rfind(opening[0], opening.end(), self._at + size)
        end = self._buffer.rfind("}", self._at, max(next_item, 0)) + 1
        if not end:
            return None
        text = self._buffer[self._at : end]
        if is_loose:
            text = text.replace("}\n{", "},{")  # no string holds a raw line break
        batch = decode(f"[{text}]")
        if batch:
            self._at = end
        return batch

    def keys(self) -> Iterator[Any]:
        """Yield each key of an object; the caller consumes its value."""
        self.take("{")
        while self.peek() != "}":
            key = self.value()
            self.take(":")
            yield key
            if self.peek() != "}":
                self.take(",")
        self.take("}")
