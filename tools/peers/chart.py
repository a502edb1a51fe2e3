"""Draws each model's speed on each runtime, as a share of the fastest peer's."""

from pathlib import Path

import matplotlib.pyplot as plt
from runtimes import MINNOW
from speed import Line

COLOURS = ("#0b6bcb", "#e69f00", "#009e73", "#cc79a7", "#8a8a8a")


def draw(tables: dict[int, list[Line]], path: Path) -> None:
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 9})
    figure, panels = plt.subplots(len(tables), figsize=(11, 2.4 * len(tables)), layout="constrained", squeeze=False)
    for panel, (threads, lines) in zip(panels[:, 0], tables.items(), strict=True):
        for i, (name, colour) in enumerate(zip(lines[0].results, COLOURS, strict=False)):
            speeds = [
                0 if line.results[name].failure else line.best_peer("median") / line.results[name].median
                for line in lines
            ]
            bars = panel.bar([x + 0.17 * (i - 2) for x in range(len(lines))], speeds, 0.17, label=name, color=colour)
            if name == MINNOW:
                panel.bar_label(bars, fmt="%.2f")
        panel.axhline(1, color="black", linewidth=0.5)
        panel.set_xticks(range(len(lines)), [line.model for line in lines], fontsize=8)
        panel.set_ylabel(f"Speed, {threads} thread{'s' * (threads > 1)}\n(fastest peer = 1)")
        panel.spines[["top", "right"]].set_visible(False)
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=5, frameon=False)
    figure.savefig(path, metadata={"Date": None, "Creator": None})
