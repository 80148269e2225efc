"""Charts of how a classifier does. Each takes a result, or its table, and matplotlib axes."""

from __future__ import annotations

from typing import Any

import numpy as np

from flowvision.engine.values import Array, Value
from flowvision.views.declared import chart_of
from flowvision.vision.statistics.validation import CharacteristicCurve, Contingency, Validation

MOST_NAMED_CLASSES = 16
RIGHT, WRONG = "#2a7fba", "#d9622b"


def _columns(result: Any, *names: str) -> list[Array]:
    columns = result.columns() if isinstance(result, Value) else result
    return [np.asarray(columns[name]) for name in names]


def _text(label: str) -> str:
    """Matplotlib would read what stands between dollars as a formula."""
    return label.replace("$", r"\$") or "rejected"


def _say_untested(axes: Any) -> None:
    axes.text(0.5, 0.5, "No samples were held out.", ha="center", va="center", transform=axes.transAxes)
    axes.set_axis_off()


@chart_of.register(CharacteristicCurve)
def plot_characteristic_curve(curve: Any, axes: Any) -> None:
    """Misses against false alarms for each class. For two classes, one curve with its point of most gain."""
    labels, false_alarms, misses, gains = _columns(curve, "label", "false_alarms", "misses", "gain")
    if not len(labels):
        return _say_untested(axes)
    has_gains = np.isfinite(gains).all()
    names = list(dict.fromkeys(labels.tolist()))[: 1 if has_gains else None]
    lines = [
        axes.plot(false_alarms[labels == name], misses[labels == name], clip_on=False)[0] for name in names
    ]
    legend = list(map(_text, names))
    if has_gains:
        best = np.argmax(np.where(labels == names[0], gains, -np.inf))
        lines += axes.plot(false_alarms[best], misses[best], "o", color=WRONG, clip_on=False)
        legend.append(f"most gain: {gains[best]:.4g}")
    if len(names) <= MOST_NAMED_CLASSES:
        axes.legend(lines, legend, loc="upper right", ncols=1 + len(names) // 9)
    # A good classifier's curve hugs the axes, so the corner is spread out.
    roots = (lambda share: np.sign(share) * np.sqrt(np.abs(share)), lambda root: root * np.abs(root))
    axes.set_xscale("function", functions=roots)
    axes.set_yscale("function", functions=roots)
    ticks = [0, 0.01, 0.05, 0.2, 0.5, 1]
    axes.set_xticks(ticks, [f"{tick:.0%}" for tick in ticks])
    axes.set_yticks(ticks, [f"{tick:.0%}" for tick in ticks])
    axes.set(xlim=(0, 1), ylim=(0, 1), xlabel="false alarms", ylabel="misses", title="Characteristic curve")
    return None


@chart_of.register(Contingency)
def plot_contingency_table(contingency: Any, axes: Any) -> None:
    """The counts, shaded by their share of each true class."""
    truths, labels, counts, rates = _columns(contingency, "truth", "label", "count", "rate")
    if not len(truths):
        return _say_untested(axes)
    rows, columns = (list(dict.fromkeys(each.tolist())) for each in (truths, labels))
    shape = len(rows), len(columns)
    axes.imshow(rates.reshape(shape), cmap="Blues", vmin=0, vmax=1, aspect="auto")
    if len(rows) <= MOST_NAMED_CLASSES:
        for (row, column), count, rate in zip(np.ndindex(shape), counts, rates, strict=True):
            axes.text(column, row, count, ha="center", va="center", color="white" if rate > 0.5 else "black")
    if len(rows) <= 3 * MOST_NAMED_CLASSES:
        is_crowded = sum(len(_text(name)) + 1 for name in columns) > 40
        axes.set_xticks(range(shape[1]), map(_text, columns), rotation=90 * is_crowded)
        axes.set_yticks(range(shape[0]), map(_text, rows))
    axes.set(xlabel="decision", ylabel="true class", title="Contingency table")
    return None


@chart_of.register(Validation)
def plot_cross_validation(validation: Any, axes: Any) -> None:
    """The error in each fold, and over all. A rejection counts as one."""
    folds, truths, labels = _columns(validation, "fold", "truth", "label")
    if not len(folds):
        return _say_untested(axes)
    numbers, wrong = np.unique(folds), truths != labels
    errors = [100 * wrong[folds == number].mean() for number in numbers]
    axes.bar(numbers, errors, color=RIGHT)
    axes.axhline(100 * wrong.mean(), color=WRONG)
    axes.locator_params(axis="x", integer=True)
    title = f"Cross-validation: {wrong.sum()} of {len(wrong)} wrong, {wrong.mean():.1%}"
    axes.set(xlabel="fold", ylabel="error, %", ylim=(0, max(1.15 * max(errors), 1)), title=title)
    return None
