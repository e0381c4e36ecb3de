"""A diagnosis and its evidence as sentences, for someone who has never met a Laplacian."""

from typing import Any

import numpy as np

from passband.base.words import listed
from passband.results.bands import BAND_MEANINGS, BAND_NAMES, SOURCES
from passband.results.score_words import gain_text, metric_name, named_score, score_text

# In standard errors.
_CLEAR = 2


def summary(found: Any) -> str:
    score, gain = named_score(found.metric, found.score), _repair_gain(found)
    or_repair = f", or repair it, which should add {gain}" if gain else ""
    match found.diagnosis:
        case "untrained":
            return (
                f"The model is untrained: it hardly fits its own training nodes and scores "
                f"{score}, so train it for longer or load its trained weights{or_repair}."
            )
        case "collapsed":
            return (
                f"The model has collapsed: its output hardly depends on its input and it scores "
                f"{score}, so train it again with less weight decay, a lower learning rate or "
                f"fewer layers{or_repair}."
            )
        case "over-smoothing":
            return (
                f"The model over-smooths: it blurs whole regions together and scores {score}, so "
                f"use fewer layers or add skip connections{or_repair}."
            )
        case "direction" if found.is_listed_once:
            return (
                f"The model sees each edge in one direction only, because each is listed once, and "
                f"scores {score}, so train it on to_undirected(edge_index){or_repair}."
            )
        case "direction":
            return (
                f"The model misses what lies along the edges' other direction and scores {score}, "
                f"so train it on reversed edges or with a support for each direction{or_repair}."
            )
        case "missing-bands":
            band = _best_band(found)
            what = BAND_MEANINGS[band] if found.band_headroom.any() else "a mix of several bands"
            if found.unfiltered_headroom > found.band_headroom.max():
                what = "what each node's own features say"
            cure = f"so repair it, which should add {gain}"
            return f"The model misses {what} and scores {score}, {cure}."
    if not _beats_chance(found) and not gain:
        return (
            f"The model scores {score}, no better than a constant answer, but no band predicts "
            "these labels either, so there is nothing to gain by a repair."
        )
    still = f"a repair should still add {gain}" if gain else "a repair would add nothing"
    return f"No fault was found: the model scores {score}, and {still}."


def evidence(found: Any) -> list[str]:
    metric = found.metric
    error = score_text(metric, found.score_stderr).removesuffix("%")
    told = [
        f"Its {metric_name(metric)} on the validation nodes is {score_text(metric, found.score)} "
        f"± {error}; a constant answer would score {score_text(metric, found.chance)}."
    ]
    told += [] if found.gain is None else _gain(found)
    # A model at chance has no score to lose.
    if found.reliance is not None and np.isfinite(found.reliance).any() and _beats_chance(found):
        told.append(_reliance(found))
    if found.unfiltered_headroom > found.band_headroom.max():
        gain = gain_text(metric, found.unfiltered_headroom, found.unfiltered_headroom_stderr)
        told.append(f"Each node's own features, with no neighbours mixed in, would add {gain}.")
    if found.band_headroom.any():
        band = _best_band(found)
        gain = gain_text(metric, found.band_headroom[band], found.band_headroom_stderr[band])
        by_source = found.source_headroom[:, band]
        source = SOURCES[found.sources[int(np.argmax(by_source))]]
        told.append(
            f"Of single bands, the {BAND_NAMES[band]} one ({BAND_MEANINGS[band]}) would add most: "
            f"{gain}{f', above all from {source}' if by_source.any() else ''}."
        )
    if found.direction_headroom:
        gain = gain_text(metric, found.direction_headroom, found.direction_headroom_stderr)
        told.append(f"Outgoing edges add {gain} to all that reaches a node by its incoming edges.")
    return told


def _repair_gain(found: Any) -> str:
    if not found.headroom:
        return ""
    gain = gain_text(found.metric, found.headroom, found.headroom_stderr)
    return f"{gain} (to {score_text(found.metric, found.score + found.headroom)})"


def _beats_chance(found: Any) -> bool:
    return bool(found.score - found.chance > _CLEAR * found.score_stderr)


def _gain(found: Any) -> list[str]:
    if found.diagnosis == "collapsed":
        return [
            f"Its gain is at most {np.nanmax(found.gain):.1g}; a sound model's is near 1 or more."
        ]
    if found.diagnosis == "over-smoothing":
        return [
            f"It passes local patterns only {found.gain[1] / found.gain[0]:.0%} as strongly as "
            "regional ones."
        ]
    return []


def _reliance(found: Any) -> str:
    lost = np.nan_to_num(found.reliance)
    clear = np.flatnonzero(lost > _CLEAR * np.nan_to_num(found.reliance_stderr))
    if not len(clear):
        return "No single band of its features is one that its score clearly depends on."
    most, *others = clear[np.argsort(-lost[clear])]
    loss = gain_text(found.metric, lost[most], found.reliance_stderr[most])
    names = [BAND_NAMES[band] for band in others]
    also = f" It also needs the {listed(names)} band{'s' if others[1:] else ''}." if others else ""
    return (
        f"It relies most on the {BAND_NAMES[most]} band ({BAND_MEANINGS[most]}), and loses {loss} "
        f"without it.{also}"
    )


def _best_band(found: Any) -> int:
    """Of those that are as good, the lowest. On a bipartite graph each band has a mirror image."""
    best = np.argmax(found.band_headroom)
    least = found.band_headroom[best] - found.band_headroom_stderr[best] / 4
    return int(np.argmax(found.band_headroom >= least))
