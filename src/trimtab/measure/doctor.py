"""What this host can measure, and how to get the rest."""

from importlib.util import find_spec

from trimtab.errors import TrimtabError
from trimtab.host import machine, tools
from trimtab.host.guard import saved_state
from trimtab.host.processes import scratch_folder
from trimtab.host.sysfs import Sysfs
from trimtab.measure.running.pinning import Pinner
from trimtab.measure.running.probe import probe_host
from trimtab.measure.settings.method import Method
from trimtab.measure.settings.options import Measuring
from trimtab.recorder import build

_MODULE_OF_EXTRA = {"slurm": "snakemake_executor_plugin_slurm", "otf2": "otf2", "mpi": "mpi4py"}


def diagnose() -> list[tuple[str, str]]:
    """Return what the host can do, as topics and sentences. It changes no setting, but builds the recorder."""
    sysfs = Sysfs.of_host()
    cpu = machine.choose_cpu(sysfs, None)
    host = machine.describe(sysfs, cpu)
    with scratch_folder() as folder:
        probe = probe_host(sysfs, cpu, folder)
    lines = [
        ("Host", f"{host.name}: {host.cpu_model}, {host.cpus} CPUs, Linux {host.kernel}."),
        ("CPI", _describe_cpi(probe.method)),
        *(("", advice) for advice in probe.method.advice),
        ("Frequency", _describe_pinning(Pinner(sysfs, probe, Measuring()))),
    ]
    if saved_state().exists():
        lines.append(("", "A campaign is running, or was killed: `trimtab restore` puts the settings back."))
    extras = [
        f"{name} {'installed' if find_spec(module) else 'not installed'}" for name, module in _MODULE_OF_EXTRA.items()
    ]
    return [
        *lines,
        ("Clocks", "Can be measured." if probe.program else "Need a C compiler: install gcc or clang."),
        ("Recording", _describe_recording(probe.method)),
        ("Traces", "Replay and imbalance need nothing from the host."),
        ("Tools", "; ".join(version or f"no {name}" for name, version in tools.versions().items())),
        ("Extras", ", ".join(extras) + "."),
    ]


def _describe_cpi(method: Method) -> str:
    match method.basis:
        case "counted":
            return f"Counted by perf: cycles per instruction come from the events {method.events()[0]}."
        case "estimated":
            return (
                "Estimated: the cycles per instruction of the built-in workloads come from valgrind and CPU time, and "
                "your own programs are only timed. That cannot settle which CPI to watch."
            )
        case "timed":
            return "Cycles per instruction cannot be counted or estimated; workloads are only timed."


def _describe_recording(method: Method) -> str:
    try:
        compilers = build.compilers()
        failures = build.built(compilers).failures
    except (TrimtabError, OSError) as error:
        return f"Cannot record MPI programs: {error}."
    working = [compiler for compiler in compilers if compiler not in failures]
    sentences = [f"Can record MPI programs, through {', '.join(working)}.", *(f"{text}." for text in failures.values())]
    if method.basis != "counted":
        sentences.append("Without hardware counters, it tells only time off the CPU from time on it.")
    return " ".join(sentences)


def _describe_pinning(pinner: Pinner) -> str:
    if not pinner.method:
        return f"Cannot be pinned: {pinner.obstacle}. Runs take whatever clock the host gives them."
    offered = pinner.cpufreq.frequencies_khz()
    span = f"{offered[0] / 1e6:g} to {offered[-1] / 1e6:g} GHz"
    return f"Can be pinned through {pinner.method} under {pinner.cpufreq.driver}, {span}."
