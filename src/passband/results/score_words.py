"""Scores and their differences in the user's own metric, as that metric is usually written."""

_NAMES = {"roc_auc": "ROC AUC", "r2": "R²"}


def metric_name(metric: str) -> str:
    return _NAMES.get(metric) or metric.replace("_", " ")


def is_percent(metric: str) -> bool:
    return metric.endswith("accuracy")


def score_text(metric: str, score: float) -> str:
    """As in "81.2%" or "0.712"."""
    if is_percent(metric):
        return f"{score:.1%}"
    return f"{round(score, 3) + 0:.3f}" if abs(score) < 100 else f"{score:.3g}"


def named_score(metric: str, score: float) -> str:
    """As in "81.2% accuracy" or "0.712 ROC AUC"."""
    return f"{score_text(metric, score)} {metric_name(metric)}"


def gain_figures(metric: str, gain: float, stderr: float) -> str:
    """As in "3.4 ± 1.2", in points, or "0.034 ± 0.012"."""
    return " ± ".join(
        f"{round(100 * value, 1) + 0:.1f}" if is_percent(metric) else score_text(metric, value)
        for value in (gain, stderr)
    )


def gain_text(metric: str, gain: float, stderr: float) -> str:
    """As in "3.4 ± 1.2 points" or "0.034 ± 0.012"."""
    return gain_figures(metric, gain, stderr) + (" points" if is_percent(metric) else "")


def gain_unit(metric: str) -> str:
    return f"points of {metric_name(metric)}" if is_percent(metric) else metric_name(metric)
