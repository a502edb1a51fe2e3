"""Draws each model's speed on each path, as a multiple of MNN's."""

from pathlib import Path

import matplotlib.pyplot as plt

COLOURS = {
    "Vulkan": "#0b6bcb",
    "OpenCL": "#56b4e9",
    "PyTorch fp32": "#e69f00",
    "Vulkan, low": "#009e73",
    "PyTorch fp16": "#cc79a7",
}


def draw(table: dict[str, dict[str, float]], path: Path) -> None:
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 9})
    figure, panel = plt.subplots(figsize=(11, 3), layout="constrained")
    for i, (name, colour) in enumerate(COLOURS.items()):
        speeds = [times["MNN"] / times[name] for times in table.values()]
        label = name if name.startswith("PyTorch") else f"Minnow {name}"
        bars = panel.bar([x + 0.17 * (i - 2) for x in range(len(table))], speeds, 0.17, label=label, color=colour)
        panel.bar_label(bars, fmt="%.1f", fontsize=7)
    panel.axhline(1, color="black", linewidth=0.5)
    panel.set_xticks(range(len(table)), list(table), fontsize=8)
    panel.set_ylabel("Speed on an H100\n(MNN = 1)")
    panel.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=5, frameon=False)
    figure.savefig(path, metadata={"Date": None, "Creator": None})
