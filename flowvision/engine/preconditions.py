"""What a parameter may demand of a run before any pixel is read."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from flowvision.engine.errors import GraphError

if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping

    from flowvision.engine.blueprint import Blueprint, Step
    from flowvision.engine.sources import Source


@dataclass(frozen=True)
class Needed:
    """In an annotation, marks a parameter that a graph may leave open but a run may not."""

    what: str

    @classmethod
    def within(cls, annotation: Any) -> Needed | None:
        return next((each for each in getattr(annotation, "__metadata__", ()) if isinstance(each, cls)), None)


def check_needed(blueprint: Blueprint) -> None:
    for step in blueprint.needed_steps:
        for key, value in step.values.items():
            if value is None and (needed := Needed.within(step.node.arguments[key].annotation)):
                exposed = [name for name, each in blueprint.parameters.items() if (step.name, key) in each]
                name = min(exposed, key=lambda name: "." in name, default=f"{step.name}.{key}")
                how = f"--set {name}=..." if "." in name else f"--{name.replace('_', '-')}"
                raise GraphError(
                    f"node '{step.name}' ({step.node.op}) needs {needed.what}; give '{name}' "
                    f"({how} on the command line)"
                )


def check_image_size(blueprint: Blueprint, sources: Mapping[str, Source]) -> None:
    """Show the whole image's frame to each parameter that has a `check_image` method, as a camera does.

    A node cannot do this itself: it cannot tell a small image from a window of a large one.
    """
    if (main := blueprint.main_input) is None or main not in sources:
        return
    for step in blueprint.steps.values():
        for value in step.values.values():
            if hasattr(value, "check_image") and any(
                _sees_unresized(blueprint, user, main) for user in _step_and_users(blueprint, step)
            ):
                value.check_image(getattr(sources[main], "source", sources[main]).frame())


def _step_and_users(blueprint: Blueprint, step: Step) -> Iterator[Step]:
    """A camera may be given to a node that sees no image, such as an index, and travel on with its result."""
    yield step
    yield from (
        user for user in blueprint.steps.values() if step.name in blueprint.needed(user.wires.values())
    )


def _sees_unresized(blueprint: Blueprint, step: Step, image: str) -> bool:
    """Only a node that is not tiled can return a raster of another size."""
    upstream = blueprint.needed(step.wires.values())
    users = [blueprint.steps[name] for name in upstream if name in blueprint.steps]
    return image in upstream and not any(
        ref.name in blueprint.steps
        and blueprint.is_raster(ref)
        and not blueprint.steps[ref.name].node.split.is_tiled
        for user in [*users, step]
        for ref in user.wires.values()
    )
