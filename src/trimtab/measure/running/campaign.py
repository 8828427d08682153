"""Finding out what this host can measure, and measuring unless the store has a campaign that is as good."""

from pathlib import Path

from trimtab.errors import HostError
from trimtab.host import energy
from trimtab.host.guard import exclusive_host
from trimtab.host.processes import scratch_folder
from trimtab.host.sysfs import Sysfs
from trimtab.measure.running.building import refuse_other_products
from trimtab.measure.running.event_trials import arrange_events
from trimtab.measure.running.launching import launching
from trimtab.measure.running.levels import choose_levels
from trimtab.measure.running.pinning import Pinner
from trimtab.measure.running.placement import main_cpu, place
from trimtab.measure.running.probe import probe_host
from trimtab.measure.running.rehearsal import rehearse
from trimtab.measure.running.runner import Runner
from trimtab.measure.settings.build import (
    refuse_what_cannot_start,
)
from trimtab.measure.settings.programs import every_point, every_program, recipes_of
from trimtab.measure.store.order import Order
from trimtab.measure.store.reuse import campaigns_of_this_build, known_rehearsals

_OUT_OF_REACH = (
    "perf cannot count ranks that srun starts, or that are on other nodes. "
    'On one node, give `launcher: [mpirun, -n, "{ranks}"]`'
)


def measure_cpi(order: Order) -> list[str]:
    """Measure, unless the store has a campaign that is as good. Return why nothing can be measured, if so.

    A finished campaign is reused, from whichever host. Only its own host measures again, beside it,
    and only on having gained a better method, such as counters in place of estimates, or for a larger footprint.
    """
    stored = order.stored()
    if stored and (order.settings.build or not stored.is_of_this_host):
        return []
    try:
        refuse_what_cannot_start(every_program(order.settings))
        for recipe, title in recipes_of(order.settings).items():
            refuse_other_products(recipe, title, order.checksums)
    except HostError:
        if stored is None:
            raise
        return []
    sysfs = Sysfs.of_host(order.settings.write_command)
    with exclusive_host(sysfs), scratch_folder() as folder:
        return _measure_if_better(order, sysfs, folder)


def _measure_if_better(order: Order, sysfs: Sysfs, folder: Path) -> list[str]:
    settings = order.settings
    stored = order.stored()  # again, now that the lock is held
    probe = probe_host(sysfs, main_cpu(sysfs, settings), folder)
    placement = place(sysfs, settings, probe)
    built_ins = settings.built_ins if probe.measures_built_ins else []
    workloads = [*built_ins, *settings.commands]
    if not workloads:
        return probe.method.advice
    is_remote = any(point.is_remote for point in every_point(settings))
    if is_remote and (settings.events or settings.energy or isinstance(settings.frequencies, list)):
        raise HostError(f"frequencies, events and energy need perf, and {_OUT_OF_REACH}")
    if (settings.cpus or settings.cpu is not None) and any(point.is_started_by_srun for point in every_point(settings)):
        raise HostError("cpus and cpu cannot hold ranks that srun starts; give a `launcher` with srun's --cpu-bind")
    try:
        extra_events = arrange_events(probe, settings.events)
        energy_source = energy.find_source(sysfs) if settings.energy else None
        pinner = Pinner(sysfs, probe, settings, placement.measured)
    except HostError:
        if stored is None:
            raise
        return []
    if is_remote:
        pinner.give_up(_OUT_OF_REACH)
    runner = Runner(settings, sysfs, pinner, workloads, folder, placement, extra_events, energy_source)
    if stored is not None and stored.plan.settings.footprint_mib < runner.footprint_mib:
        stored = None
    if stored is not None and runner.quality <= stored.plan.quality:
        return []
    earlier = campaigns_of_this_build(order.study, settings, order.node, order.checksums)
    with launching(settings, order.store) as launch:
        own_folders = [order.store, sysfs.root, *([launch.timer.parent] if launch.timer else [])]
        rehearsals = rehearse(settings, placement, launch, known_rehearsals(earlier), own_folders, order.checksums)
        levels = choose_levels(runner.pinner)
        # The trials may have shown that this host cannot pin after all.
        if stored is None or runner.quality > stored.plan.quality:
            runner.complete(order, levels, rehearsals, earlier, launch)
    return []
