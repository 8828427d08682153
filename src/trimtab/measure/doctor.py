"""What this host can measure, and how to get the rest."""

from importlib.util import find_spec

from trimtab.config.measuring import Measuring
from trimtab.host import machine, tools
from trimtab.host.guard import saved_state
from trimtab.host.processes import scratch_folder
from trimtab.host.sysfs import Sysfs
from trimtab.measure.method import find_method
from trimtab.measure.pinning import Pinner


def diagnose() -> list[tuple[str, str]]:
    """Topics and sentences. It changes nothing on the host."""
    sysfs = Sysfs.of_host()
    cpu = machine.choose_cpu(sysfs, None)
    host, pinner = machine.describe(sysfs, cpu), Pinner(sysfs, cpu, Measuring())
    with scratch_folder() as folder:
        method, program = find_method(sysfs, cpu, folder)
    outlook = {
        "counted": f"Counted by perf, as {method.events()[0] if method.has_perf else ''}.",
        "estimated": "Estimated, from valgrind and CPU time. Estimates cannot settle which CPI is better.",
        "timed": "Cannot be measured or estimated; workloads are only timed.",
    }
    lines = [("Host", f"{host['name']}: {host['cpu_model']}, {host['cpus']} CPUs, Linux {host['kernel']}.")]
    lines += [("CPI", outlook[method.basis]), *(("", advice) for advice in method.advice)]
    if pinner.method:
        offered = pinner.cpufreq.frequencies_khz()
        span = f"{offered[0] / 1e6:g} to {offered[-1] / 1e6:g} GHz"
        lines.append(("Frequency", f"Can be pinned through {pinner.method} under {pinner.cpufreq.driver}, {span}."))
    else:
        lines.append(("Frequency", f"Cannot be pinned: {pinner.obstacle}. Curves are projected, with no verdict."))
    if saved_state().exists():
        lines.append(("", "A campaign is running, or was killed: `trimtab restore` puts the settings back."))
    lines.append(("Clocks", "Can be measured." if program else "Need a C compiler: install gcc or clang."))
    lines.append(("Traces", "Replay and imbalance need nothing from the host."))
    versions = {"perf": "perf", "compiler": tools.compiler(), "valgrind": "valgrind"}
    lines.append(("Tools", "; ".join(tools.version(path) or f"no {name}" for name, path in versions.items())))
    extras = {"slurm": "snakemake_executor_plugin_slurm", "otf2": "otf2", "mpi": "mpi4py"}
    installed = (f"{name} {'installed' if find_spec(module) else 'not installed'}" for name, module in extras.items())
    return [*lines, ("Extras", ", ".join(installed) + ".")]
