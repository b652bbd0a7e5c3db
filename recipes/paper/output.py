"""Where the experiments' tables and plots go."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure


def table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    cells = [
        header,
        ["---"] * len(header),
        *([f"{c:.3f}" if isinstance(c, float) else str(c) for c in row] for row in rows),
    ]
    return "".join(f"| {' | '.join(row)} |\n" for row in cells)


def publish(
    name: str, header: Sequence[str], rows: Sequence[Sequence[object]], figure: Figure
) -> None:
    Path("out").mkdir(exist_ok=True)
    Path("out", f"{name}.md").write_text(table(header, rows), "utf-8")
    figure.savefig(f"out/{name}.png", dpi=120)
    print(f"{table(header, rows)}\nWrote out/{name}.md and out/{name}.png", flush=True)
