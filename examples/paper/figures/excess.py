"""Each rank's work above the median of its run."""

import pandas as pd


def draw(results, figure):
    rows = pd.concat(result.tables["ranks"] for result in results.values())
    rows["excess_ms"] = rows["work_ms"] - rows.groupby("result")["work_ms"].transform("median")
    is_first = rows["rank"] == "rank-0"

    axes = figure.subplots()
    axes.plot(rows[is_first]["ranks"], rows[is_first]["excess_ms"], "D", color="#D55E00", label="rank 0")
    axes.plot(rows[~is_first]["ranks"], rows[~is_first]["excess_ms"], "_", color="#0072B2", label="other ranks")
    axes.set_xscale("log", base=2)
    sizes = sorted(rows["ranks"].unique())
    axes.set_xticks(sizes, sizes)
    axes.set(xlabel="Ranks", ylabel=r"$L_i - \mathrm{median}(L)$ (ms)")
    axes.legend(loc="center right")
    return rows[["ranks", "seed", "rank", "excess_ms"]]
