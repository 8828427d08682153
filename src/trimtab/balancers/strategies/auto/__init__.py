"""`auto`: forecasts the loads, and moves objects only where the expected saving pays for the moves.

Start reading at `learner`, which calls the rest.
"""

from dataclasses import replace

from trimtab.balancers.names import AUTO
from trimtab.balancers.strategies import trim
from trimtab.balancers.strategies.auto.learner import Auto
from trimtab.support.palette import INDIGO

# With known loads there is nothing to forecast, and then it is trim.
BALANCER = replace(trim.BALANCER, name=AUTO, learner=Auto, colour=INDIGO)
