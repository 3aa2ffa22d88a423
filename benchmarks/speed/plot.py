"""Search time against corpus size. Usage: python plot.py search.json OUT.svg"""

import json
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.ticker import NullFormatter, StrMethodFormatter


def _line(axes, label, colour, points):
    """`points` gives the median and the 95th percentile at each size."""
    sizes, (medians, tails) = list(map(int, points)), np.array(list(points.values())).T
    axes.plot(sizes, medians, "o-", color=colour, label=label)
    axes.fill_between(sizes, medians, tails, color=colour, alpha=0.15, linewidth=0)


def main(results, out):
    found = json.loads(Path(results).read_bytes())
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "cragline"})
    figure, axes = plt.subplots(figsize=(7.5, 4.2), layout="constrained")
    theirs = {size: np.percentile(roles["100%"]["ms"], [50, 95]) for size, roles in found["recipe"].items()}
    _line(axes, "LangGraph recipe on local Qdrant, before reranking", "#d55e00", theirs)
    for label, colour, pick in (
        ("cragline, with reranking", "#009e73", lambda figures: figures["reranked"]),
        ("cragline, before reranking", "#0072b2", lambda figures: figures["search"]["100%"]),
    ):
        ours = {size: pick(figures) for size, figures in found["cragline"].items()}
        _line(axes, label, colour, {size: (one["p50_ms"], one["p95_ms"]) for size, one in ours.items()})
    axes.set(xscale="log", yscale="log", xlabel="Chunks", ylabel="Milliseconds a search (median, shaded to p95)")
    axes.set_xticks(list(map(int, found["cragline"])))
    for axis in axes.xaxis, axes.yaxis:
        axis.set(major_formatter=StrMethodFormatter("{x:,.0f}"), minor_formatter=NullFormatter())
    axes.grid(alpha=0.3)
    axes.legend(frameon=False, loc="upper right", fontsize="small")
    figure.savefig(out, metadata={"Date": None} if out.endswith(".svg") else None)


if __name__ == "__main__":
    main(*sys.argv[1:])
