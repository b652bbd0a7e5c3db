"""The comparison's plot, and its tables in Markdown."""

from matplotlib.figure import Figure

from recipes.comparison.tasks import SURROGATES, Task
from recipes.comparison.tuning import RAMP_OR_PROBIT, RIVALS, Tuned, describe
from recipes.intervals import paired_interval, rate, shown
from recipes.paper.output import publish, table

Results = list[tuple[Task, dict[str, Tuned]]]


def publish_comparison(results: Results) -> None:
    figure = Figure((8, 1.4 + 0.42 * len(results)), layout="constrained")
    axes, rows = figure.subplots(), []
    for place, (task, found) in enumerate(results):
        # Dev chooses one of the family, so that test is asked only one question.
        ours = min((s for s in found if s in RAMP_OR_PROBIT), key=lambda s: rate(found[s].dev))
        errors = {name: rate(found[name].test) for name in (ours, *RIVALS)}
        intervals = [paired_interval(found[ours].test, found[rival].test) for rival in RIVALS]
        rows.append(
            [task.title, task.measure, *(f"{errors[rival]:.2f}" for rival in RIVALS)]
            + [f"{errors[ours]:.2f} `{ours}`", *map(shown, intervals), _verdict(intervals)]
        )
        for side, (rival, interval) in enumerate(zip(RIVALS, intervals, strict=True)):
            height, scale, colour = place + 0.3 * side - 0.15, 100 / errors[rival], f"C{side}"
            axes.plot([scale * end for end in interval], [height] * 2, color=colour)
            label = None if place else f"against tuned {rival} loss"
            change = scale * (errors[ours] - errors[rival])
            axes.plot(change, height, "os"[side], color=colour, label=label)
    axes.axvline(0, color="grey", linewidth=0.8)
    axes.set_yticks(range(len(results)), [task.title for task, _ in results])
    axes.set_xlabel("change in test error by ramp or probit, in % of the rival's (left is better)")
    axes.invert_yaxis()
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    header = ["task", "error", *RIVALS, "ramp or probit", *(f"less {r}" for r in RIVALS), "verdict"]
    publish("comparison", header, rows, figure)
    print(_every_surrogate(results))
    for task, found in results:
        for tuned in found.values():
            print(task.title, *(describe(s.stages[-1]) for s in tuned.settings), sep=": ")


def _verdict(intervals: list[tuple[float, float]]) -> str:
    sides = list(zip(RIVALS, intervals, strict=True))
    ahead = [rival for rival, (_, high) in sides if high < 0]
    behind = [rival for rival, (low, _) in sides if low > 0]
    named = [
        f"{word} {'both' if len(rivals) > 1 else rivals[0]}"
        for word, rivals in [("ahead of", ahead), ("behind", behind)]
        if rivals
    ]
    return ", ".join(named) or "a tie"


def _every_surrogate(results: Results) -> str:
    """Test errors. A star marks a best value at the end of its grid."""

    def cell(tuned: Tuned | None) -> str:
        if tuned is None:
            return ""
        is_inside = all(setting.is_inside for setting in tuned.settings)
        return f"{rate(tuned.test):.2f}{'' if is_inside else '*'}"

    names = [*SURROGATES, "probit-unbiased"]
    rows = [[task.title, *(cell(found.get(name)) for name in names)] for task, found in results]
    return table(["task", *names], rows)
