"""The errors that trimtab reports as one message, without a traceback."""


class TrimtabError(Exception):
    """A failure that the user can act on."""

    exit_status = 1


class InputError(TrimtabError):
    """A file, option or config value is wrong. The message names the place and the cause."""

    exit_status = 2


class OutdatedError(TrimtabError):
    """An input changed after a job of this run had read it. The same command mends that."""

    exit_status = 75  # EX_TEMPFAIL


class HostError(TrimtabError):
    """The machine cannot do what was asked of it."""
