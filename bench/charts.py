"""Draws tables of milliseconds as bar charts of relative speed."""

from pathlib import Path

import matplotlib.pyplot as plt

from bench.results import MEAN, WORST, Table

COLOURS = ("#0b6bcb", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#8a8a8a")


def draw(path: Path, tables: list[Table], baselines: list[str], baseline_title: str) -> None:
    """Gives each table a panel, in which the fastest of the `baselines` columns has a speed of 1 on each model."""
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 8})
    figure, panels = plt.subplots(len(tables), figsize=(11, 2.7 * len(tables)), layout="constrained", squeeze=False)
    for panel, table in zip(panels[:, 0], tables, strict=True):
        rows = {model: row for model, row in table.rows.items() if not model.startswith((MEAN, WORST))}
        times = [{column: ms for column, ms in row.items() if not isinstance(ms, str)} for row in rows.values()]
        columns = [column for column in next(iter(rows.values())) if column not in ("Speed-up", "Share of peak")]
        for i, column in enumerate(columns):
            speeds = [min(ms[b] for b in baselines if b in ms) / ms.get(column, float("nan")) for ms in times]
            places = [x + 0.88 * ((i + 0.5) / len(columns) - 0.5) for x in range(len(rows))]
            label = f"Minnow {column}" if column.startswith(("Vulkan", "OpenCL")) else column
            bars = panel.bar(places, speeds, 0.88 / len(columns), label=label, color=COLOURS[i % len(COLOURS)])
            if column not in baselines:
                panel.bar_label(bars, fmt="%.2f" if "Minnow" in columns else "%.1f", fontsize=7)
        panel.axhline(1, color="black", linewidth=0.5)
        panel.set_xticks(range(len(rows)), list(rows))
        panel.set_ylabel(f"Speed ({baseline_title} = 1)")
        panel.set_title(f"{table.title.partition(', ')[2].capitalize()} on {table.machine}", loc="left", fontsize=9)
        panel.spines[["top", "right"]].set_visible(False)
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=6, frameon=False)
    figure.savefig(path, metadata={"Date": None, "Creator": None})
