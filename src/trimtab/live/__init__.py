"""Load balancing inside a running program. `live.charm` and `live.mpi` also do the moving."""

from trimtab.live.balancer import Balancer

__all__ = ["Balancer"]
