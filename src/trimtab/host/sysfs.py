"""Reading and writing the kernel's files under a given root."""

import os
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from trimtab.errors import HostError
from trimtab.support.masking import revealed

CPU = "devices/system/cpu"


@dataclass(frozen=True)
class Sysfs:
    root: Path
    write_command: Sequence[str] = ()

    @classmethod
    def of_host(cls, write_command: Sequence[str] = ()) -> "Sysfs":
        return cls(Path(os.environ.get("TRIMTAB_SYSFS", "/sys")), tuple(map(revealed, write_command)))

    def read(self, name: str) -> str | None:
        try:
            return (self.root / name).read_text().strip()
        except OSError:
            return None

    def number(self, name: str) -> int | None:
        text = self.read(name)
        return int(text) if text and text.isdecimal() else None

    def cpus(self, name: str) -> set[int]:
        """Read a list of CPUs such as `0-3,8` or `0 1 2`."""
        spans = [part.split("-") for part in (self.read(name) or "").replace(",", " ").split()]
        return {cpu for span in spans for cpu in range(int(span[0]), int(span[-1]) + 1)}

    def names(self, pattern: str) -> list[str]:
        return sorted(str(path.relative_to(self.root)) for path in self.root.glob(pattern))

    def can_write(self, name: str) -> bool:
        return bool(self.write_command) or os.access(self.root / name, os.W_OK)

    def write(self, name: str, value: object) -> None:
        path = self.root / name
        try:
            if self.write_command:
                command = [*self.write_command, str(path)]
                done = subprocess.run(command, input=f"{value}\n", text=True, capture_output=True, timeout=30)
                if done.returncode:
                    raise OSError(done.stderr.strip() or f"{command[0]} exited with status {done.returncode}")
            else:
                path.write_text(f"{value}\n")
        except (OSError, subprocess.TimeoutExpired) as error:
            raise HostError(f"cannot write {value} to {path}: {error}") from None
