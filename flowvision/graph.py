"""The graph as users hold it: to bind, run, plan, draw and save."""

from __future__ import annotations

import copy
import os
from collections.abc import Iterable, Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from flowvision import catalog
from flowvision.delivery.memory import Result, collect, lazy_raster
from flowvision.engine.blueprint import IMAGES, Blueprint
from flowvision.engine.documents import Document
from flowvision.engine.errors import GraphError, InputError, unknown
from flowvision.engine.graph_file import graph_text, read_graph
from flowvision.engine.lazy import Lazy
from flowvision.engine.memo import Memo
from flowvision.engine.options import Options
from flowvision.engine.places import replacing
from flowvision.engine.plan import Plan, make_plan
from flowvision.engine.rasters import Template
from flowvision.engine.run import Run
from flowvision.engine.sources import Source
from flowvision.engine.sweep import Variant, expand
from flowvision.io.documents import find_documents
from flowvision.io.images import find_images, find_source
from flowvision.io.matcher_file import is_matcher, open_matcher, write_matcher
from flowvision.io.models.finding import find_models
from flowvision.views.diagram import diagram_of, lazy_diagram, run_diagram
from flowvision.views.drawing import save_diagram, svg_element

if TYPE_CHECKING:
    import xarray

    from flowvision.delivery.folder import Written

OPTION_NAMES = frozenset(field.name for field in fields(Options)) | {"sweep"}


class Graph:
    """Named outputs with all that they depend on.

    `parameters` exposes settings under names of their own: `{"sigma": "detect_edges.sigma"}`.
    """

    def __init__(
        self,
        outputs: Mapping[str, Lazy] | Blueprint,
        parameters: Mapping[str, str | Iterable[str]] | None = None,
        description: str = "",
    ) -> None:
        if not isinstance(outputs, Blueprint):
            outputs = replace(Blueprint.trace(outputs), description=description).exposing(parameters or {})
        self.blueprint = outputs
        self._sources = {name: each.sources for name, each in outputs.inputs.items() if each.sources}
        self._memo = Memo()

    def __repr__(self) -> str:
        return f"<Graph from {', '.join(self.blueprint.inputs)} to {', '.join(self.blueprint.outputs)}>"

    def _repr_svg_(self) -> str:
        return svg_element(diagram_of(self.blueprint))

    @property
    def bound_inputs(self) -> frozenset[str]:
        """The inputs that need not be given to a run."""
        return frozenset(self._sources)

    def __call__(self, **given: Any) -> dict[str, Lazy]:
        """Use this graph inside another: give its inputs and parameters, and get its outputs, all lazy."""
        inputs = self.blueprint.inputs
        paths = {key: value for key, value in given.items() if key in inputs and not isinstance(value, Lazy)}
        bound = self.bind(**paths)._sources
        lazy = {key: Lazy(replace(inputs[key], sources=sources)) for key, sources in bound.items()}
        name = next(iter(self.blueprint.outputs))
        return self.blueprint.include(
            name, lazy | {key: value for key, value in given.items() if key not in paths}
        )

    def bind(self, settings: Mapping[str, Any] | None = None, /, **given: Any) -> Graph:
        """A copy with some inputs and parameters fixed. `settings` may use `NODE.PARAM` names.

        What depends on no image, such as a model index, is computed on the first run and then kept.
        Several threads may run one graph at once.
        """
        given = {**(settings or {}), **given}
        inputs = self.blueprint.inputs
        bound = copy.copy(self)
        bound.blueprint = self.blueprint.with_settings(
            {key: value for key, value in given.items() if key not in inputs}
        )
        sources = {key: self._sources_of(key, value) for key, value in given.items() if key in inputs}
        bound._sources = self._sources | sources
        # The copy starts with what has been kept so far.
        bound._memo = Memo(self._memo.kept)
        return bound

    def run(self, settings: Mapping[str, Any] | None = None, /, **given: Any) -> Result:
        """Compute the outputs, and return them as xarray objects.

        Besides the graph's inputs and parameters, this takes:

        - `tile`, `workers`, `shards`: how the work is split. They never change a result.
        - `scheduler`: a `distributed.Client`, an address or a scheduler file.
        - `cache`: a folder or URL; without it nothing is cached. `force`: nodes to compute anyway.
        - `sweep`: `{parameter: values}`, to try every combination.
        - `window` (x0, y0, x1, y1), `mask`, `sample`, `keep_statistics`: run on part of the data.
        - `progress`: a function of what is running, the pieces done and their total.
        - `options`: any of these in a dict, for a graph that has an input or parameter of the same name.
        """
        run, variants = self._prepare(settings, given)
        with run:
            return collect(run, variants)

    def write(
        self,
        out: str | os.PathLike[str],
        settings: Mapping[str, Any] | None = None,
        /,
        *,
        format: str = "csv",
        report: bool | Literal["full"] = True,
        expect: Mapping[str, Any] | None = None,
        **given: Any,
    ) -> Written:
        """Like `run`, but stream the outputs to a folder or URL, as the command line does.

        Images that fail are listed in the result and in images.csv; they raise nothing. So are those whose
        counts differ from `expect`: `{"nut": 2, "washer": (1, 4)}`. A "full" `report` has every image, pixel
        and row, in a folder beside the page.
        """
        from flowvision.delivery.expectations import Expectations
        from flowvision.delivery.folder import Folder

        run, variants = self._prepare(settings, given)
        folder = Folder(out, format, report, variants, Expectations(expect or {}, run))
        with run:
            return folder.write(run)

    def plan(self, settings: Mapping[str, Any] | None = None, /, **given: Any) -> Plan:
        """What `run` would compute with the same arguments, and why. No node is run."""
        run, _ = self._prepare(settings, given)
        return make_plan(run)

    def lazy_raster(self, output: str, **given: Any) -> xarray.DataArray:
        """One raster output as a Dask-backed DataArray."""
        if output not in self.blueprint.outputs:
            raise GraphError(unknown("output", output, self.blueprint.outputs))
        return lazy_raster(self._prepare(None, given)[0], self.blueprint.outputs[output])

    def plot(self, output: str, ax: Any = None, /, **given: Any) -> Any:
        """Compute one output for one image, and plot it over that with matplotlib. Returns the axes."""
        from flowvision.delivery.plots import plot_output

        if output not in self.blueprint.outputs:
            raise GraphError(unknown("output", output, self.blueprint.outputs))
        alone = copy.copy(self)
        alone.blueprint = replace(self.blueprint, outputs={output: self.blueprint.outputs[output]})
        run, variants = alone._prepare(None, given)
        if len(variants) > 1:
            raise GraphError("a plot shows one choice of parameters; leave out the sweep")
        with run:
            return plot_output(run, variants[0].ref, output, ax)

    def draw(
        self, path: str | os.PathLike[str], settings: Mapping[str, Any] | None = None, /, **given: Any
    ) -> None:
        """Save a drawing as SVG, PNG, PDF or DOT, by the file's suffix.

        With the arguments of `run`, each node shows its fan-out, what is cached, and the time and size of
        that. No node is run.
        """
        if not (settings or given):
            return save_diagram(diagram_of(self.blueprint), path)
        run, variants = self._prepare(settings, given)
        plan = make_plan(run, is_measured=True)
        if plan.unreadable:
            raise InputError("; ".join(f"{name}: {cause}" for name, cause in plan.unreadable.items()))
        return save_diagram(run_diagram(run.blueprint, plan.nodes, variants), path)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Save the nodes and parameters, and any bound models with their index, for `load`.

        A `.toml` file holds only the nodes and parameters. Bound images are never saved.
        """
        models = {name: each for name, each in self._sources.items() if self.blueprint.axes[name] != IMAGES}
        if models and Path(path).suffix.lower() != ".toml":
            write_matcher(Path(path), self.blueprint, models, self._memo)
        else:
            with replacing(Path(path)) as file:
                file.write(graph_text(self.blueprint).encode())

    def _sources_of(self, name: str, value: Any) -> tuple[Source, ...]:
        if isinstance(value, Lazy) and not (value := getattr(value.producer, "sources", None)):
            raise GraphError("an input takes files or arrays; to feed a graph from a node, call the graph")
        if issubclass(self.blueprint.inputs[name].kind, Template):
            return find_models(value)
        goes_with_images = self.blueprint.axes[name] == IMAGES and name != self.blueprint.main_input
        if issubclass(kind := self.blueprint.inputs[name].kind, Document):
            return find_documents(value, kind, repeats=goes_with_images)
        return find_images(value, repeats=goes_with_images)

    def _prepare(
        self, settings: Mapping[str, Any] | None, given: dict[str, Any]
    ) -> tuple[Run, list[Variant]]:
        # A graph's own names come before the options of the same name.
        options = dict(given.pop("options", {}))
        own = self.blueprint.inputs.keys() | self.blueprint.parameters.keys()
        for key in given.keys() - own - OPTION_NAMES:
            if "." not in key:
                raise GraphError(unknown("input, parameter or option", key, own | OPTION_NAMES))
        options |= {key: given.pop(key) for key in OPTION_NAMES & given.keys() - own}
        bound = self.bind(settings, **given)
        blueprint, variants = expand(bound.blueprint, options.pop("sweep", None) or {})
        if options.get("mask") is not None:
            options["mask"] = find_source(options["mask"])
        return Run(blueprint, bound._sources, Options(**options), self._memo), variants


def drawing_of(value: Lazy) -> str:
    """As SVG, for notebooks."""
    return svg_element(lazy_diagram(value))


def load(graph: str | os.PathLike[str], plugins: Iterable[catalog.Plugin] = ()) -> Graph:
    """A ready graph by name, a TOML file or a saved matcher.

    `plugins` are your own nodes, or files or modules of them.
    """
    path, ops = catalog.locate_graph(os.fspath(graph), Path()), catalog.find_ops(plugins)
    if not is_matcher(path):
        return Graph(read_graph(path, ops, catalog.locate_graph))
    with open_matcher(path) as file:
        loaded = Graph(file.blueprint(ops, catalog.locate_graph))
        loaded._sources = file.models()
        loaded._memo = Memo(file.kept(loaded.blueprint, loaded._sources))
    return loaded
