"""Which CPUs run the workloads, the antagonist and each client."""

import os
from dataclasses import dataclass

from trimtab.errors import HostError
from trimtab.host import machine
from trimtab.host.cpufreq import Cpufreq
from trimtab.host.sysfs import Sysfs
from trimtab.measure.running.probe import Probe
from trimtab.measure.settings.options import Campaign


@dataclass(frozen=True)
class CpuRoles:
    measured: list[int]
    antagonist: list[int]
    clients: dict[str, list[int]]  # by workload


def main_cpu(sysfs: Sysfs, settings: Campaign) -> int:
    """Return the CPU of the probe and of the built-in workloads."""
    if not settings.cpus:
        return machine.choose_cpu(sysfs, settings.cpu, avoiding=_named_for_others(settings))
    machine.refuse_forbidden(settings.cpus)
    types = {machine.core_type(sysfs, cpu): cpu for cpu in settings.cpus}
    if len(types) > 1:
        examples = " and ".join(f"CPU {cpu} is {name or 'another'}" for name, cpu in types.items())
        raise HostError(f"the cpus must be of one core type, since each type has counters of its own: {examples}")
    return settings.cpus[-1]


def place(sysfs: Sysfs, settings: Campaign, probe: Probe) -> CpuRoles:
    is_free = settings.commands and settings.cpu is None
    measured = settings.cpus or (_usable_cpus(sysfs, settings, probe) if is_free else [probe.cpu])
    asked = {name: command.client.cpus for name, command in settings.commands.items() if command.client}
    for name, cpus in asked.items():
        machine.refuse_forbidden(cpus)
        if shared := sorted(set(cpus) & set(measured)):
            raise HostError(f"the client of {name} would share CPU {shared[0]} with its server; give it other cpus")
    antagonist = _antagonist_cpus(sysfs, settings, measured, list(asked.values()))
    busy = [*measured, *antagonist] if "antagonist" in settings.asked_experiments else measured
    free = sorted(os.sched_getaffinity(0) - machine.whole_cores(sysfs, busy))
    clients = {name: cpus or free for name, cpus in asked.items()}
    for name, cpus in clients.items():
        if not cpus:
            raise HostError(f"no core is left for the client of {name}; measure on fewer cpus, or name the client's")
    return CpuRoles(measured, antagonist, clients)


def _named_for_others(settings: Campaign) -> set[int]:
    others = [settings.antagonist, *(command.client for command in settings.commands.values())]
    return {cpu for other in others if other for cpu in other.cpus}


def _usable_cpus(sysfs: Sysfs, settings: Campaign, probe: Probe) -> list[int]:
    """Return the allowed CPUs that can be counted and pinned like the probe's, and that nothing else needs."""
    cpus = os.sched_getaffinity(0) - machine.whole_cores(sysfs, _named_for_others(settings))
    cpufreq = Cpufreq(sysfs, probe.cpu, others=sorted(cpus))
    may_pin = settings.frequencies != "none" and bool(cpufreq.policies)
    if may_pin:
        cpus -= set(cpufreq.without_policy)
    if may_pin or probe.method.basis == "counted":
        cpus = {cpu for cpu in cpus if machine.core_type(sysfs, cpu) == machine.core_type(sysfs, probe.cpu)}
    if _others_need_cores(settings):
        cores = {min(machine.siblings(sysfs, cpu)) for cpu in cpus}
        probed_last = sorted(cores, key=lambda core: (core in machine.siblings(sysfs, probe.cpu), core))
        half = probed_last[(len(cores) + 1) // 2 :]
        cpus &= machine.whole_cores(sysfs, [probe.cpu, *half])
    return sorted(cpus | {probe.cpu})


def _others_need_cores(settings: Campaign) -> bool:
    has_own_cpus = settings.antagonist and settings.antagonist.cpus
    clients = [command.client for command in settings.commands.values() if command.client]
    return ("antagonist" in settings.asked_experiments and not has_own_cpus) or any(not own.cpus for own in clients)


def _antagonist_cpus(sysfs: Sysfs, settings: Campaign, measured: list[int], of_clients: list[list[int]]) -> list[int]:
    own = settings.antagonist
    if own and own.cpus:
        machine.refuse_forbidden(own.cpus)
        return own.cpus
    taken = [*measured, *(cpu for cpus in of_clients for cpu in cpus)]
    neighbours = machine.neighbours(sysfs, measured[-1], taken)
    if not all(of_clients):
        neighbours = neighbours[:-1]  # a core for the clients that name none
    if own and not neighbours:
        raise HostError("no core is left for the antagonist; measure on fewer cpus, or name the antagonist's")
    return neighbours[: settings.antagonists]
