"""Whatever the traced run did."""

from trimtab.balancers.balancer import Balancer, without_limits
from trimtab.balancers.names import RECORDED
from trimtab.support.palette import BLACK

BALANCER = Balancer(
    RECORDED, without_limits(lambda problem: problem.home), ever_moves=False, follows_the_trace=True, colour=BLACK
)
