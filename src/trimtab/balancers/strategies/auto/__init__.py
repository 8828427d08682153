"""`auto`: forecasts the loads, and moves objects only where the expected saving pays for the moves.

Start reading at `learner`, which calls the rest.

`trim` is near the optimum for known loads, but in a replay it spends migrations on differences that are noise.

Memory is planned from the last phase, with as much left free as PEs have lately needed beyond the plan. A larger jump
can still break a limit.
"""

from dataclasses import replace

from trimtab.balancers.names import AUTO
from trimtab.balancers.strategies import trim
from trimtab.balancers.strategies.auto.learner import Auto
from trimtab.support.palette import INDIGO

# With known loads there is nothing to forecast, and then it is trim.
BALANCER = replace(trim.BALANCER, name=AUTO, learner=Auto, colour=INDIGO)
