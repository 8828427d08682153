"""Commands on this host."""

import textwrap
from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def doctor() -> None:
    """Say what this host can measure, and how to get the rest."""
    from trimtab.measure.doctor import diagnose

    for topic, sentence in diagnose():
        print(textwrap.fill(sentence, 100, initial_indent=f"{topic:11}", subsequent_indent=" " * 11))


@app.command()
def restore(
    write_command: Annotated[
        str, typer.Option(metavar="COMMAND", help="How to write to /sys without root, such as 'sudo -n tee'.")
    ] = "",
) -> None:
    """Put back the CPU frequency settings after a measurement was killed."""
    from trimtab.host.guard import host_lock, restore_saved
    from trimtab.host.sysfs import Sysfs
    from trimtab.measure.settings.commands import words_of

    with host_lock(wait=False):
        restored = restore_saved(Sysfs.of_host(words_of(write_command)))
    print("Restored the frequency settings." if restored else "Nothing to restore.")
