"""The two ways to get a model."""

import os
from dataclasses import fields
from functools import partial
from typing import Any

from relatum.api.model import Model, keywords_of
from relatum.graph import reading
from relatum.graph.layout import Layout
from relatum.kernels.devices import device_named
from relatum.places import Place, as_path
from relatum.settings import Settings, read_recipe
from relatum.store import contents
from relatum.training import start


def train(
    data: Any = None,
    model: str | None = None,
    *,
    recipe: Place | None = None,
    out: Place | None = None,
    resume: bool = False,
    overwrite: bool = False,
    device: str | None = None,
    progress: bool = True,
    **options: Any,
) -> Model:
    """Train a model on a graph, or on anything that `read` takes; with no data, on the built-in synthetic graph.

    The other keywords are the fields of `Settings`, which override the recipe's, and those of `Layout`. With `out`,
    checkpoints and the result are saved in that folder, and `resume` continues the run that is there.
    """
    of_layout = [each.name for each in fields(Layout)]
    layout = Layout.of({name: options.pop(name) for name in of_layout if name in options})
    given = Settings.of(options | {"model": model}, [*keywords_of(train), *of_layout]).given()
    settings = Settings.of(({} if recipe is None else read_recipe(os.fspath(recipe))) | given)
    source = None if data is None and resume else partial(reading.read, "synthetic" if data is None else data, layout)
    output = start.Output(None if out is None else as_path(out), resume, overwrite, progress)
    return Model(start.train(source, settings, device_named(device), output))


def load(path: Place, *, device: str | None = None) -> Model:
    """Open a saved model, wherever it was trained. Nothing in the folder is run as code."""
    return Model(start.restored(contents.read(as_path(path)), as_path(path), device_named(device)))
