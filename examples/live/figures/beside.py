"""Each balancer's live runs, beside what the replay of one GreedyLB run predicts, with its 95% interval."""

REPLAYED_AS = {"RefineLB": "refine", "GreedyRefineLB": "greedy-refine-v8", "GreedyLB": "greedy"}


def draw(results, figure):
    runs = results["experiments/hotspot"].tables["runs"]
    names = list(runs.groupby("balancer")["total_s"].mean().sort_values(ascending=False).index)
    totals = results["replay/calibrated"].tables["totals"].set_index("strategy")
    totals = totals.loc[[REPLAYED_AS.get(name, name) for name in names]].assign(balancer=names)
    predicted = totals["total_time"]

    axes = figure.subplots()
    axes.plot(runs["total_s"], runs["balancer"].map(names.index) - 0.15, "o", color="#0072B2", label="live runs")
    margins = [predicted - totals["total_time_low"], totals["total_time_high"] - predicted]
    places = [row + 0.15 for row in range(len(names))]
    axes.errorbar(predicted, places, xerr=margins, fmt="D", color="#D55E00", label="predicted")
    axes.set(xlabel="Time of the run (s)", xlim=(0, None), yticks=range(len(names)), yticklabels=names)
    axes.invert_yaxis()
    axes.legend(loc="upper left")
    return runs[["balancer", "total_s"]].merge(totals[["balancer", "total_time", "total_time_low", "total_time_high"]])
