"""The generated parts of the recorder's C source."""

from collections.abc import Mapping, Sequence

from trimtab.readers.recording import format as raw
from trimtab.recorder.calls import BLOCKING_IN_LIBC, SLEEPS, TYPES, WrappedCall

_TYPE_OF = {name: c_type for c_type, names in TYPES.items() for name in names.split()}


def format_header() -> str:
    lines = [
        f"static const char HEADER[{raw.HEADER_BYTES}] = {{{', '.join(map(str, [*raw.MAGIC, raw.VERSION]))}}};",
        f'#define SUFFIX "{raw.SUFFIX}"',
        f"enum {{ ERRNO_AT = {len(raw.MAGIC) + 1}, ANY = {raw.ANY}, NO_ROOT = {raw.NO_ROOT} }};",
        f"enum {{ CHAINS = {len(raw.CHAINS)}, TAG_TEXT = {raw.Record.TEXT} }};",
        f"enum {{ HANDLE_CHAINS = {raw.HANDLE_CHAINS}, RECENT_HANDLES = {raw.RECENT_HANDLES} }};",
    ]
    return "\n".join(lines) + "\n"


def writers() -> str:
    """Return a function `put_NAME` for each record but TEXT."""
    return "".join(_writer(record) for record in raw.Record if record != raw.Record.TEXT)


def _writer(record: raw.Record) -> str:
    fields = raw.fields_of(record)
    values = [
        field if raw.chain_of(field) == raw.NO_CHAIN else f"chained(t, {raw.chain_of(field)}, {field})"
        for field in fields
    ]
    declared = ", ".join(f"int64_t {name}" for name in fields)
    return (
        f"static inline void put_{record.name.lower()}(Thread *t, {declared}) {{\n"
        "    uint8_t *at = open_record(t, 0);\n"
        "    if (!at) return;\n"
        + "".join(f"    at = put_number(at, {value});\n" for value in values)
        + f"    close_record(t, {record.value}, at);\n}}\n"
    )


def wrappers(calls: Sequence[WrappedCall]) -> str:
    """Return `wrap_NAME` for each call. The preloaded library looks these up, and gives each the real function."""
    return "".join(_wrapper(call) for call in calls if not call.is_written_by_hand)


def _wrapper(call: WrappedCall) -> str:
    names = call.parameters.split()
    count = "MPI_Count" if call.name.endswith("_c") else "int"
    declared = ", ".join(f"{_TYPE_OF.get(name, 'Word').replace('COUNT', count)} {name}" for name in names)
    real = f"((int (*)({declared}))real)({', '.join(names)})"
    # A message's status is valid only once the call has found it.
    missed = f"if (result == MPI_SUCCESS && !({call.found})) return missed(t), result;" if call.found else ""
    return f"""
EXPORTED int wrap_{call.name}(void *real, void *from, {declared}) {{
    Thread *t UNTIL_UNWOUND = enter("MPI_{call.name.removesuffix("_c")}", from, {call.awaits}, {int(bool(call.found))});
    if (!t) return {real};
    {call.before}
    int result = {real};
    {missed}
    if (result == MPI_SUCCESS) {{ {call.after} }}
    leave(t);
    return result;
}}
"""


def entry_points(calls: Sequence[WrappedCall], recorders: Mapping[str, Sequence[str]]) -> str:
    """Return the preloaded library's functions. `recorders` has the MPI libraries for which each file was built."""
    lines = []
    for call in calls:
        declared, passed = _words(len(call.parameters.split()))
        for name in (f"MPI_{call.name}", f"PMPI_{call.name}"):
            lines.append(f"MPI_ENTRY({name}, ({declared or 'void'}), ({passed}), {passed})".replace(", )", ")"))
    for name, count in BLOCKING_IN_LIBC.items():
        declared, passed = _words(count)
        lines.append(f"LIBC_ENTRY({name}, {int(name in SLEEPS)}, ({declared}), ({passed}))")
    pairs = [f'{{"{library}", "{file}"}}' for file, libraries in recorders.items() for library in libraries]
    lines.append(f"const Recorder recorders[] = {{{', '.join([*pairs, '{0}'])}}};")
    return "\n".join(lines) + "\n"


def _words(count: int) -> tuple[str, str]:
    names = [f"a{at}" for at in range(count)]
    return ", ".join(f"Word {name}" for name in names), ", ".join(names)
