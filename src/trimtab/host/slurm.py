"""Slurm's variables: those that a job must keep, and those that must not shape a step of ours."""

import os

from trimtab.host.machine import host_name

_SITE_SETTINGS = ("SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_MPI_TYPE")
_KEPT = "TRIMTAB_KEPT_"
_NARROW_A_STEP = (
    *("SLURM_CPUS_PER_TASK", "SRUN_CPUS_PER_TASK", "SLURM_TRES_PER_TASK", "SLURM_CPUS_PER_GPU", "SLURM_EXACT"),
    *("SLURM_CPU_BIND", "SLURM_HINT", "SLURM_THREADS_PER_CORE"),
)
"""srun reads these as options, and then gives a step fewer CPUs than --whole asks for."""


def keep_site_settings() -> None:
    """Copy the site's settings to other names, since Snakemake's jobstep plugin strips SLURM_* from a job."""
    os.environ.update({_KEPT + name: os.environ[name] for name in _SITE_SETTINGS if name in os.environ})


def mend_stripped_environment() -> None:
    """Let srun and mpirun start in a job that the jobstep plugin has stripped."""
    for name in _SITE_SETTINGS:
        if _KEPT + name in os.environ:
            os.environ.setdefault(name, os.environ.pop(_KEPT + name))
    # Open MPI takes this old name as a promise of the node list, and stops without it. srun reads SLURM_JOB_ID.
    if "SLURM_NODELIST" not in os.environ:
        os.environ.pop("SLURM_JOBID", None)


def step_at(khz: int | None) -> list[str]:
    """Return what starts a command at a frequency, on this node, with all of the job's CPUs and our environment."""
    narrowing = [name for name in _NARROW_A_STEP if name in os.environ]
    node = os.environ.get("SLURMD_NODENAME") or host_name().partition(".")[0]
    # A node may count a core as one CPU whatever its threads, so no number of CPUs is asked for.
    place = ["--overlap", "--whole", "--nodes=1", "--ntasks=1", f"--nodelist={node}"]
    srun = ["srun", *place, "--export=ALL", f"--cpu-freq={khz}-{khz}:performance"]
    if not narrowing:
        return srun
    # The program gets them back, since it may size its threads by them.
    given_back = [f"{name}={os.environ[name]}" for name in narrowing]
    return ["env", *(f"--unset={name}" for name in narrowing), *srun, "env", *given_back]
