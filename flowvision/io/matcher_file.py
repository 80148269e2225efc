"""A graph with its models and their index, as one ZIP file that holds no code and no pickle.

    matcher.json        the format's version, the models' names and settings, and the kept steps
    graph.toml          the nodes and parameters
    models/INPUT/N.npz  a template's `pixels`, and `valid` if it has a mask
    steps/N             a step's result, in the cache's encoding

Only the steps depend on the release. They are read if the code is the same, and computed again otherwise.
"""

from __future__ import annotations

import copy
import functools
import io
import json
import tempfile
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from flowvision import __version__
from flowvision.engine.blueprint import Blueprint, Ref
from flowvision.engine.boxes import Box
from flowvision.engine.codec import decode, encode
from flowvision.engine.context import key_for_users, recipe_digest
from flowvision.engine.documents import StoredDocument
from flowvision.engine.errors import FlowvisionError, GraphError, InputError, describe
from flowvision.engine.evaluation import Evaluation
from flowvision.engine.fingerprint import digest, package_digest
from flowvision.engine.graph_file import Locate, graph_text, read_graph
from flowvision.engine.memo import Kept, Memo, lasting_steps, made_from
from flowvision.engine.node import Node
from flowvision.engine.options import Options
from flowvision.engine.places import replacing
from flowvision.engine.rasters import Patch
from flowvision.engine.run import Run
from flowvision.engine.sources import Source
from flowvision.engine.store import Store

FORMAT_VERSION = 1
MANIFEST, GRAPH = "matcher.json", "graph.toml"
Sources = Mapping[str, Sequence[Source]]


class StoredModel(Source):
    """A finished template, which stays compressed until it is needed.

    `content` is the digest of what it was made from, so that it shares that model's cache entries.
    """

    def __init__(self, name: str, settings: dict[str, Any], packed: bytes, content: str | None) -> None:
        self.name, self._settings, self.packed = name, settings, packed
        self.content = content or digest(xxhash.xxh3_128_hexdigest(packed), sorted(settings.items()))

    @classmethod
    def of(cls, source: Source) -> StoredModel:
        patch, packed = source.read(source.frame()), io.BytesIO()
        mask: dict[str, Any] = {} if patch.valid is None else {"valid": patch.valid}
        np.savez_compressed(packed, pixels=patch.pixels, **mask)
        return cls(source.name, source.settings, packed.getvalue(), source.content_digest(None))

    @functools.cached_property
    def _patch(self) -> Patch:
        arrays = dict(np.load(io.BytesIO(self.packed), allow_pickle=False))
        return Patch(arrays["pixels"], Box(0, 0, *arrays["pixels"].shape[::-1]), arrays.get("valid"))

    @property
    def settings(self) -> dict[str, Any]:
        return self._settings

    def frame(self) -> Box:
        return self._patch.box

    def read(self, box: Box) -> Patch:
        return self._patch.crop(box)

    def content_digest(self, memory: Store | None) -> str:
        return self.content

    def fresh(self) -> Source:
        return copy.copy(self)


def _recipe(blueprint: Blueprint, name: str) -> str:
    """The code and parameters behind a step."""
    steps = [blueprint.steps[each] for each in blueprint.needed([Ref(name)]) if each in blueprint.steps]
    return digest(sorted((step.name, recipe_digest(step)) for step in steps))


def _stored(name: str, evaluation: Evaluation, number: int) -> StoredModel | StoredDocument:
    if name not in evaluation.workspace.sources:
        return StoredDocument.of(evaluation.label, evaluation.value(Ref(name)))
    return StoredModel.of(evaluation.workspace.sources[name])


def write_matcher(path: Path, blueprint: Blueprint, sources: Sources, memo: Memo) -> None:
    """`sources` are the model sets. What depends on them alone is computed, unless `memo` has it."""
    known = {*blueprint.steps, *sources}
    lasting = [name for name in lasting_steps(blueprint) if known.issuperset(blueprint.needed([Ref(name)]))]
    if not lasting:
        raise GraphError("no output of this graph uses its models; save it as .toml")
    with Run(
        replace(blueprint, outputs={name: Ref(name) for name in lasting}), sources, Options(), memo
    ) as run:
        kept = run.finish_lasting_steps()
        models = {
            name: [result.value for result in run.each(name, functools.partial(_stored, name), [])]
            for name in run.items
        }
        for step in filter(lambda step: step.pooled_wires, run.steps):
            _, outcome, key = kept[step.name]
            if key != key_for_users(outcome, run.shared_key(step, run.shared_evaluation())):
                raise InputError("the models have changed since their index was built; bind them again")
    manifest = {
        "version": FORMAT_VERSION,
        "flowvision": __version__,
        "code": package_digest(),
        "models": {
            name: [
                {"name": model.name, "settings": model.settings, "content": model.content}
                for model in members
            ]
            for name, members in models.items()
        },
        "steps": [{"name": name, "recipe": _recipe(blueprint, name), "key": kept[name].key} for name in kept],
    }
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(MANIFEST, json.dumps(manifest, indent=1), zipfile.ZIP_DEFLATED)
        archive.writestr(GRAPH, graph_text(blueprint))
        for name, members in models.items():
            for number, model in enumerate(members):
                archive.writestr(f"models/{name}/{number}.npz", model.packed)
        for number, result in enumerate(kept.values()):
            with archive.open(f"steps/{number}", "w", force_zip64=True) as member:
                member.writelines(map(bytes, encode(result.outcome)))


def is_matcher(path: Path) -> bool:
    """By its start, so that one that is cut short is not taken for a graph file."""
    try:
        with path.open("rb") as file:
            return file.read(4) == b"PK\x03\x04"
    except OSError as error:
        raise GraphError(f"cannot read {path}: {error.strerror}") from None


class MatcherFile:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self.archive, self.manifest = archive, json.loads(archive.read(MANIFEST))
        if (version := self.manifest["version"]) > FORMAT_VERSION:
            raise GraphError(
                f"{archive.filename} has format version {version}; upgrade flowvision, "
                f"which reads {FORMAT_VERSION}"
            )

    def blueprint(self, ops: Mapping[str, Node], locate: Locate) -> Blueprint:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(self.archive.extract(GRAPH, folder))
            try:
                return read_graph(path, ops, locate)
            except GraphError as error:
                raise GraphError(str(error).replace(str(path), str(self.archive.filename))) from None

    def models(self) -> dict[str, tuple[Source, ...]]:
        # Other code might have made another template of the same file.
        is_same_code = self.manifest["code"] == package_digest()
        return {
            name: tuple(
                StoredModel(
                    each["name"],
                    each["settings"],
                    self.archive.read(f"models/{name}/{number}.npz"),
                    each["content"] if is_same_code else None,
                )
                if each["content"]
                else StoredDocument(each["name"], self.archive.read(f"models/{name}/{number}.npz"))
                for number, each in enumerate(members)
            )
            for name, members in self.manifest["models"].items()
        }

    def kept(self, blueprint: Blueprint, sources: Sources) -> dict[str, Kept]:
        """The steps that this code would compute to the same result."""
        return {
            step["name"]: Kept(
                made_from(step["name"], blueprint, sources),
                decode(memoryview(self.archive.read(f"steps/{number}"))),
                step["key"],
            )
            for number, step in enumerate(self.manifest["steps"])
            if step["recipe"] == _recipe(blueprint, step["name"])
        }


@contextmanager
def open_matcher(path: Path) -> Iterator[MatcherFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            yield MatcherFile(archive)
    except FlowvisionError:
        raise
    except Exception as error:
        raise GraphError(f"{path} is not a saved matcher, or is damaged: {describe(error)}") from error
