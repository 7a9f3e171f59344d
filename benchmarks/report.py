"""Turns the measurements into the tables and the chart of docs/benchmarks.md."""

import re
from pathlib import Path
from statistics import median

from benchmarks.contenders import OURS, STOCK
from benchmarks.workload import LANGUAGES

DOCS = Path(__file__).resolve().parents[1] / "docs"
TASKS = {
    "lists": "Lists of ids, MB/s",
    "padded": "Padded tensors, MB/s",
    "pairs": "Padded pairs, MB/s",
    "flat": "One flat array, MB/s",
    "offsets": "With offsets, MB/s",
    "windows": "Overflow windows, MB/s",
    "words": "Split words with word ids, MB/s",
    "decode": "Decoding, MB/s",
    "prompt": "50-byte prompt, µs",
    "small": "32 short texts to padded tensors, µs",
    "chat": "10-turn chat, µs",
    "load": "Loading, ms",
} | {case: f"{case}, ms" for case in ("1 MB word", "4 MB word", "1 million spaces", "4 million spaces")}
HEADLINES = ("lists", "padded", "offsets", "windows", "words", "decode", "prompt", "small", "chat")
HEADER = ["Work", "Tokenizer", OURS, "Over stock", "Over the fastest peer", "Which peer", "Spread"]


def shown(title, rate):
    """In the unit that ends the title."""
    scale = {"µs": 1e6, "ms": 1e3, "s": 1, "MB": 1}.get(title.rsplit(" ", 1)[1])
    value = scale / rate if scale else rate
    return f"{value:,.0f}" if value >= 10 else f"{value:.1f}"


def fastest_peer(cell):
    return max(cell.keys() - {OURS, STOCK}, key=lambda name: median(cell[name]), default=None)


def ratios_to(cell, name):
    """Round by round."""
    return [ours / other for ours, other in zip(cell[OURS], cell.get(name, ()), strict=False)]


def ratio_text(ratios):
    if not ratios:
        return "–"
    value = median(ratios)
    return f"{value:.0f}" if value >= 10 else f"{value:.2g}" if value < 1 else f"{value:.1f}"


def row(title, model, cells):
    """`cells` has, for each corpus, each contender's rate in each round."""
    peers = list(map(fastest_peer, cells))
    sides = [[ratios_to(cell, STOCK) for cell in cells], list(map(ratios_to, cells, peers))]
    columns = [" / ".join(map(ratio_text, side)) if any(side) else "" for side in sides]
    spreads = [(max(runs) - min(runs)) / 2 / median(runs) for side in sides for runs in side if len(runs) > 1]
    spread = (
        " to ".join(dict.fromkeys(f"±{value:.0%}" for value in (median(spreads), max(spreads))))
        if spreads
        else ""
    )
    figures = " / ".join(shown(title, median(cell[OURS])) for cell in cells)
    return [title, model, figures, *columns, ", ".join(dict.fromkeys(filter(None, peers))), spread]


def table(speed, training, cache_growth):
    rows = [HEADER, ["---"] * len(HEADER)]
    models = list(dict.fromkeys(model for model, _, _ in speed))
    for task, title in TASKS.items():
        for model in models:
            if cells := [
                speed[key] for group in (*LANGUAGES, "other") if (key := (model, task, group)) in speed
            ]:
                rows.append(row(title, model, cells))
    for at, title in enumerate(("Training, s", "Training, peak MB")) if training else ():
        rows.append(row(title, "", [{name: [1 / figures[at]] for name, figures in training.items()}]))
    if cache_growth is not None:
        rows.append(["Memory that 1 GB adds, MB", models[0], f"{cache_growth:.0f}", "", "", "", ""])
    return "\n".join(f"| {' | '.join(columns)} |" for columns in rows)


def summary(speed):
    """For each kind of work, the median over tokenizers and corpora, with the worst and the best."""
    rows = [["Work", "Over stock `AutoTokenizer`", "Over the fastest exact peer"], ["---"] * 3]
    for task in HEADLINES:
        cells = [cell for (_, work, _), cell in speed.items() if work == task]
        rows.append([TASKS[task].rsplit(",", 1)[0]])
        for rival in (lambda _: STOCK, fastest_peer):
            found = sorted(median(runs) for cell in cells if (runs := ratios_to(cell, rival(cell))))
            ends = " to ".join(ratio_text([end]) for end in found[:1] + found[-1:])
            rows[-1].append(f"{ratio_text(found)}× ({ends})" if found else "")
    return "\n".join(f"| {' | '.join(columns)} |" for columns in rows)


def write_table(name, text):
    page = DOCS / "benchmarks.md"
    marked = rf"(?s)(?<=<!-- make bench: {name} -->\n).*?(?=<!-- end -->)"
    page.write_text(re.sub(marked, lambda _: text + "\n", page.read_text("utf-8"), count=1), "utf-8")


def write_chart(speed):
    from matplotlib.figure import Figure

    models = list(dict.fromkeys(model for model, _, _ in speed))
    bars = {OURS: "#d9480f", "the fastest exact peer": "#6baed6", STOCK: "#222222"}
    figure = Figure(figsize=(12, 5.5), layout="constrained")
    for task, panels in zip(("lists", "padded"), figure.subplots(2, len(models), sharey="row"), strict=True):
        panels[0].set_ylabel(TASKS[task])
        for model, axes in zip(models, panels, strict=True):
            cells = [speed[model, task, language] for language in LANGUAGES]
            for place, (name, colour) in enumerate(bars.items()):
                rates = [median(cell.get(name) or cell.get(fastest_peer(cell), [0])) for cell in cells]
                axes.bar(
                    [at + place * 0.28 for at in range(len(cells))], rates, 0.28, color=colour, label=name
                )
            axes.set_xticks([at + 0.28 for at in range(len(LANGUAGES))], LANGUAGES, fontsize=8)
            axes.set_title(model, fontsize=10)
            axes.spines[["top", "right"]].set_visible(False)
    figure.legend(
        *axes.get_legend_handles_labels(), loc="outside lower center", ncols=len(bars), frameon=False
    )
    figure.savefig(DOCS / "images" / "speed.png", dpi=80)
