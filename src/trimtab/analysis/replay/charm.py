"""How to ask Charm++ for a setting."""

from fractions import Fraction

from trimtab.analysis.replay.causal import Setting


def charm_options(setting: Setting, objects: int) -> str:
    """Return the command-line options for a setting; empty for a balancer that Charm++ lacks."""
    balancer = setting.balancer
    allowed = balancer.allowed(setting.limits, objects)
    if allowed is None or not balancer.takes_budget or not balancer.charm_options:
        return balancer.charm_options.format(percent=100)
    # The option takes a whole percentage, which may not give this budget exactly.
    allowed_at = {percent: balancer.share_of(objects, Fraction(percent)) for percent in range(101)}
    least_miss = min(abs(migrations - allowed) for migrations in allowed_at.values())
    closest = [percent for percent, migrations in allowed_at.items() if abs(migrations - allowed) == least_miss]
    asked = setting.limits.percent or Fraction(0)
    chosen = min(closest, key=lambda percent: abs(percent - asked))
    options = balancer.charm_options.format(percent=chosen)
    if least_miss:
        return f"{options}, which allows {allowed_at[chosen]} migrations"
    return options
