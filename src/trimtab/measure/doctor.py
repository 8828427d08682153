"""What this host can measure, and how to get the rest."""

from importlib.util import find_spec

from trimtab.host import machine, tools
from trimtab.host.guard import saved_state
from trimtab.host.processes import scratch_folder
from trimtab.host.sysfs import Sysfs
from trimtab.measure.pinning import Pinner
from trimtab.measure.probe import probe_host
from trimtab.measure.settings import Measuring


def diagnose() -> list[tuple[str, str]]:
    """Topics and sentences. It changes nothing on the host."""
    sysfs = Sysfs.of_host()
    cpu = machine.choose_cpu(sysfs, None)
    host = machine.describe(sysfs, cpu)
    with scratch_folder() as folder:
        probe = probe_host(sysfs, cpu, folder)
    method = probe.method
    pinner = Pinner(sysfs, probe, Measuring())
    outlook = {
        "counted": f"Counted by perf, as {method.events()[0] if method.has_perf else ''}.",
        "estimated": "Estimated, from valgrind and CPU time. Estimates cannot settle which CPI is better.",
        "timed": "Cannot be measured or estimated; workloads are only timed.",
    }
    lines = [("Host", f"{host.name}: {host.cpu_model}, {host.cpus} CPUs, Linux {host.kernel}.")]
    lines += [("CPI", outlook[method.basis]), *(("", advice) for advice in method.advice)]
    if pinner.method:
        offered = pinner.cpufreq.frequencies_khz()
        span = f"{offered[0] / 1e6:g} to {offered[-1] / 1e6:g} GHz"
        lines.append(("Frequency", f"Can be pinned through {pinner.method} under {pinner.cpufreq.driver}, {span}."))
    else:
        lines.append(("Frequency", f"Cannot be pinned: {pinner.obstacle}. Curves are projected, with no verdict."))
    if saved_state().exists():
        lines.append(("", "A campaign is running, or was killed: `trimtab restore` puts the settings back."))
    lines.append(("Clocks", "Can be measured." if probe.program else "Need a C compiler: install gcc or clang."))
    lines.append(("Traces", "Replay and imbalance need nothing from the host."))
    lines.append(("Tools", "; ".join(version or f"no {name}" for name, version in tools.versions().items())))
    extras = {"slurm": "snakemake_executor_plugin_slurm", "otf2": "otf2", "mpi": "mpi4py"}
    installed = (f"{name} {'installed' if find_spec(module) else 'not installed'}" for name, module in extras.items())
    return [*lines, ("Extras", ", ".join(installed) + ".")]
