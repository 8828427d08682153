"""No balancing: every object stays where it is."""

from trimtab.balancers.balancer import Balancer, without_limits
from trimtab.balancers.names import NONE
from trimtab.support.palette import GREY

BALANCER = Balancer(NONE, without_limits(lambda problem: problem.home), ever_moves=False, colour=GREY)
