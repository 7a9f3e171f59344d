"""Turns the measurements into the table and the chart of docs/benchmarks.md."""

import re
from pathlib import Path

from benchmarks.contenders import CONTENDERS, OURS, PEERS, STOCK
from benchmarks.workload import LANGUAGES

DOCS = Path(__file__).resolve().parents[1] / "docs"
# The title of each task, and its targets over stock and over the fastest peer.
TASKS = {
    "lists": ("Lists of ids, MB/s", 15, 1.5),
    "padded": ("Padded tensors, MB/s", 50, 2),
    "flat": ("One flat array, MB/s", None, 2),
    "offsets": ("With offsets, MB/s", 6, None),
    "decode": ("Decoding, MB/s", 4, 1),
    "prompt": ("50-byte prompt, µs", 4, None),
    "chat": ("10-turn chat, µs", 5, None),
    "load": ("Loading, ms", 1, None),
} | {
    case: (f"{case}, ms", None, None)
    for case in ("1 MB word", "4 MB word", "1 million spaces", "4 million spaces")
}
HEADER = ["Work", "Tokenizer", OURS, STOCK, "Fastest peer", "Over stock", "Over that peer"]


def shown(title, rate):
    """In the unit that ends the title."""
    scale = {"µs": 1e6, "ms": 1e3, "s": 1, "MB": 1}.get(title.rsplit(" ", 1)[1])
    value = scale / rate if scale else rate
    return f"{value:,.0f}" if value >= 10 else f"{value:.1f}"


def ratios(ours, others, target):
    """Bold marks a ratio below its target."""
    values = [mine / other for mine, other in zip(ours, others, strict=True)]
    texts = [
        f"{value:.0f}" if value >= 20 else f"{value:.2g}" if value < 1 else f"{value:.1f}" for value in values
    ]
    marked = [
        f"**{text}**" if target and value < target else text
        for text, value in zip(texts, values, strict=True)
    ]
    return " / ".join(marked) + (f" (aim {target})" if target else "")


def row(title, model, cells, over_stock, over_peer):
    """`cells` has, for each corpus, the rate of each contender."""

    def figures(rates):
        return " / ".join(shown(title, rate) for rate in rates)

    ours = [cell[OURS] for cell in cells]
    columns = [title, model, figures(ours), "", "", "", ""]
    if all(cell.get(STOCK) for cell in cells):
        stock = [cell[STOCK] for cell in cells]
        columns[3], columns[5] = figures(stock), ratios(ours, stock, over_stock)
    peers = [
        {name: rate for name, rate in cell.items() if name not in (OURS, STOCK) and rate} for cell in cells
    ]
    if all(peers):
        names, best = zip(*(max(cell.items(), key=lambda item: item[1]) for cell in peers), strict=True)
        columns[4] = f"{figures(best)} ({', '.join(dict.fromkeys(names))})"
        columns[6] = ratios(ours, best, over_peer)
    return columns


def table(speed, training, cache_growth):
    rows = [HEADER, ["---"] * len(HEADER)]
    models = list(dict.fromkeys(model for model, _, _ in speed))
    for task, (title, over_stock, over_peer) in TASKS.items():
        for model in models if over_peer else models[:1]:
            cells = [speed[key] for group in (*LANGUAGES, "other") if (key := (model, task, group)) in speed]
            rows.append(row(title, model, cells, over_stock, over_peer))
    for title, at, targets in (("Training, s", 0, (5, 2)), ("Training, peak MB", 1, (1, 1))):
        rows.append(row(title, "", [{name: 1 / figures[at] for name, figures in training.items()}], *targets))
    rows.append(
        ["Memory that 1 GB adds, MB", models[0], f"{cache_growth:.0f} (aim under 100)", "", "", "", ""]
    )
    return "\n".join(f"| {' | '.join(columns)} |" for columns in rows)


def write_table(text):
    page = DOCS / "benchmarks.md"
    marked = r"(?s)(?<=<!-- make bench -->\n).*?(?=<!-- end -->)"
    page.write_text(re.sub(marked, lambda _: text + "\n", page.read_text("utf-8")), "utf-8")


def write_chart(speed):
    from matplotlib.figure import Figure

    models = list(dict.fromkeys(model for model, _, _ in speed))
    tasks = ("lists", "padded", "flat")
    colours = dict(zip(PEERS, ("#b8b8b8", "#6baed6", "#a1c9a1", "#9e9ac8", "#d9c27a"), strict=True))
    colours |= {OURS: "#d9480f", STOCK: "#222222"}
    figure = Figure(figsize=(11, 7.5), layout="constrained")
    width = 0.85 / len(CONTENDERS)
    for model, panels in zip(models, figure.subplots(len(models), len(tasks)), strict=True):
        for task, axes in zip(tasks, panels, strict=True):
            for place, name in enumerate(CONTENDERS):
                rates = [speed[model, task, language].get(name) or 0 for language in LANGUAGES]
                positions = [at + place * width for at in range(len(LANGUAGES))]
                axes.bar(positions, rates, width, color=colours[name], label=name)
            axes.set_xticks([at + 0.36 for at in range(len(LANGUAGES))], LANGUAGES)
            axes.set_title(f"{model}: {TASKS[task][0]}", fontsize=10)
            axes.spines[["top", "right"]].set_visible(False)
    figure.legend(
        *axes.get_legend_handles_labels(), loc="outside lower center", ncols=len(CONTENDERS), frameon=False
    )
    figure.savefig(DOCS / "images" / "speed.png", dpi=80)
