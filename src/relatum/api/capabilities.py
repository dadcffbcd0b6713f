"""Which features each model learns, by experiment, beside those that it claims."""

import json
from collections.abc import Iterable
from functools import partial

import pandas as pd

from relatum.api.runs import train
from relatum.api.series import Kind, Models, announce, chosen_models, code_of, items
from relatum.errors import RelatumError, did_you_mean
from relatum.features import Feature
from relatum.graph import reading
from relatum.graph.planted import Planted, planted
from relatum.kernels.devices import device_named
from relatum.places import Place, as_path
from relatum.settings import Settings
from relatum.tasks.results import Json, Results, fingerprint

SETTINGS = {"dim": 32, "steps": 300, "batch_size": 256}
"""The same for every model and feature. In a much wider space, a model can work around what it cannot express."""

PASS_MARK = 0.8


def capabilities(
    models: Models | None = None,
    features: str | Iterable[str] | None = None,
    *,
    plugin: Place | None = None,
    seed: int = 0,
    out: Place | None = None,
    device: str | None = None,
    progress: bool = True,
) -> pd.DataFrame:
    """Train each model on a planted graph for each feature; by default all models, or the plugin's, and all features.

    A row for each pair gives what is `claimed`, the `measure` from 0 to 1 with its `chance` level and `pass_mark`,
    whether it `passed`, whether that `agrees` with the claim, and the `error` of a run that failed. `auto` and `rules`
    make no claims either way. With `out`, each result is kept in that folder, and the same call resumes.
    """
    kinds, place = chosen_models(models, plugin, [] if plugin else "all"), device_named(device)
    settings = {"seed": 0} | Settings.of(SETTINGS | {"seed": seed}).given()
    graphs = {feature: planted(feature, settings["seed"]) for feature in _chosen_features(features)}
    marks = {feature: fingerprint(json.dumps(graph)) for feature, graph in graphs.items()}
    codes = {name: code_of(kind, plugin) for name, kind in kinds.items()}
    kept = Results(
        None if out is None else as_path(out),
        {"command": "capabilities", **settings},
        {f"{name}.{each}": {"graph": marks[each], "code": codes[name]} for name in kinds for each in graphs},
    )
    rows: list[Json] = []
    for number, (name, kind) in enumerate(kinds.items(), 1):
        for feature, graph in graphs.items():
            result = kept.of(f"{name}.{feature}", partial(_run, graph, kind, settings | {"device": str(place)}))
            rows.append(_row(name, kind, feature, graph.chance, result))
        if progress:
            passed = [row["feature"] for row in rows[-len(graphs) :] if row["passed"]]
            announce(number, len(kinds), name, f"passed {', '.join(passed) or 'none'}")
    table = pd.DataFrame(rows).astype({"measure": float} | dict.fromkeys(["claimed", "passed", "agrees"], "boolean"))
    table.attrs["settings"] = settings
    return table


def _run(graph: Planted, kind: Kind, options: Json) -> Json:
    """Every triple is scored as a tail query. A head query would read the relation's other, reciprocal row."""
    model = train(reading.read({"train": graph.facts}), kind, progress=False, **options)
    return {"measure": graph.measure(model.score(graph.asked))}


def _row(name: str, kind: Kind, feature: Feature, chance: float, result: Json) -> Json:
    claimed, measure = None if isinstance(kind, str) else feature in kind.features, result.get("measure")
    passed = None if measure is None else measure >= PASS_MARK
    return {
        "model": name,
        "feature": feature.value,
        "claimed": claimed,
        "measure": measure,
        "chance": chance,
        "pass_mark": PASS_MARK,
        "passed": passed,
        "agrees": None if None in (passed, claimed) else passed == claimed,
        "error": result.get("error"),
    }


def _chosen_features(features: str | Iterable[str] | None) -> list[Feature]:
    known = [feature.value for feature in Feature]
    names = known if features is None else items(features)
    for name in names or [""]:
        if name not in (*known, "all"):
            hint = did_you_mean(str(name), known) or f" The features are: {', '.join(known)}."
            raise RelatumError(f"There is no feature {name!r}.{hint}")
    return [feature for feature in Feature if feature in names or "all" in names]
