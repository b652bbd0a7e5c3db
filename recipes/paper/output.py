"""Where the experiments' tables and plots go."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure


def publish(
    name: str, header: Sequence[str], rows: Sequence[Sequence[object]], figure: Figure
) -> None:
    cells = [
        header,
        ["---"] * len(header),
        *([f"{c:.3f}" if isinstance(c, float) else str(c) for c in row] for row in rows),
    ]
    table = "".join(f"| {' | '.join(row)} |\n" for row in cells)
    Path("out").mkdir(exist_ok=True)
    Path("out", f"{name}.md").write_text(table, "utf-8")
    figure.savefig(f"out/{name}.png", dpi=120)
    print(f"{table}\nWrote out/{name}.md and out/{name}.png", flush=True)
