"""Commands whose options depend on the graph: its other inputs and its parameters become options."""

from __future__ import annotations

import os
import tomllib
from collections.abc import Callable, Sequence
from typing import Any

import click

from flowvision.cli.options import IMAGE_OPTIONS
from flowvision.engine.blueprint import Ref
from flowvision.engine.errors import GraphError
from flowvision.engine.rasters import Raster
from flowvision.graph import Graph, load
from flowvision.io.images import read

# A parameter of one of these names is set with --set. Any other takes the flag from a common option.
KEPT_FLAGS = ("expect", "format", "help", "no_cache", "no_report", "out", "plugin", "set", "sweep")
Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]
# Takes the bound graph, the sweep, and the values of the common options.
Action = Callable[[Graph, dict[str, list[Any]], dict[str, Any]], None]


def invoke(
    context: click.Context,
    arguments: list[str],
    decorators: Sequence[Decorator],
    action: Action,
    needs_inputs: bool = True,
) -> None:
    def common() -> list[click.Parameter]:
        command = click.Command(None)
        for decorate in decorators:
            decorate(command)
        return command.params

    # A first pass finds the graph and its plug-ins among options that are not known yet.
    scout = click.Command(None, params=common(), add_help_option=False)
    first = scout.make_context(
        context.info_name,
        list(arguments),
        context.parent,
        ignore_unknown_options=True,
        allow_extra_args=True,
        resilient_parsing=True,
    )
    summary = context.command.help or ""
    if not first.args or first.args[0].startswith("-"):
        more = "GRAPH is a ready graph's name, a TOML file or a saved matcher. Add --help for its options."
        params = [click.Argument(["graph"]), click.Argument(["images"], nargs=-1), *common()]
        click.Command(None, params=params, help=f"{summary}\n\n{more}").make_context(
            context.info_name, arguments, context.parent
        )
        raise click.UsageError("name the graph first", context)
    graph = load(first.args[0], first.params["plugin"] or ())
    blueprint = graph.blueprint
    main = blueprint.main_input
    others = [name for name in blueprint.inputs if name != main]
    own = {
        f"own_{number}": name
        for number, name in enumerate(
            [*others, *(p for p in blueprint.parameters if "." not in p and p not in KEPT_FLAGS)]
        )
    }
    options = [own_option(graph, key, name) for key, name in own.items()]
    for option in options:
        option.required &= needs_inputs
    taken = {flag for option in options for flag in option.opts}
    params = [click.Argument(["graph"]), click.Argument(["images"], nargs=-1), *options]
    shared = [
        *(_image_options() if main and issubclass(blueprint.inputs[main].kind, Raster) else ()),
        *common(),
    ]
    params += [option for option in shared if not taken & set(option.opts)]
    command = click.Command(None, params=params, help=f"{summary}\n\n{blueprint.description}")
    switches = {
        _flag(name)
        for name in own.values()
        if name not in others and blueprint.argument(name)[0].plain_type is bool
    }
    arguments = _fill_switches(arguments, switches)
    arguments = _repeat_inputs(arguments, {_flag(name) for name in others}, command)
    values = command.make_context(context.info_name, arguments, context.parent).params

    given: dict[str, Any] = {}
    for key, name in own.items():
        if (value := values[key]) not in (None, ()):
            given[name] = value if name in others else parse_value(value)
    if main and (needs_inputs or values["images"]):
        if not values["images"]:
            raise click.UsageError("give at least one image, folder or glob after the graph", context)
        chosen = {name: values[name] for name in IMAGE_OPTIONS if values.get(name) is not None}
        given[main] = read(values["images"], **chosen) if chosen else values["images"]
    given |= {setting: parse_value(text) for setting, text in _pairs(values["set"], "--set")}
    sweep = {
        setting: [parse_value(each) for each in text.split(",")]
        for setting, text in _pairs(values["sweep"], "--sweep")
    }
    action(graph.bind(given), sweep, values)


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _image_options() -> list[click.Parameter]:
    return [
        click.Option([_flag(name)], metavar=shape, help=help) for name, (shape, help) in IMAGE_OPTIONS.items()
    ]


def own_option(graph: Graph, key: str, name: str) -> click.Option:
    blueprint = graph.blueprint
    if name in blueprint.inputs:
        help = f"The graph's input '{name}': files, folders or globs."
        return click.Option(
            [_flag(name), key],
            multiple=True,
            required=name not in graph.bound_inputs,
            metavar="PATH...",
            help=help,
        )
    argument, value = blueprint.argument(name)
    shown = (
        f"from node '{value.name}'"
        if isinstance(value, Ref)
        else ":".join(map(str, value))
        if isinstance(value, tuple)
        else value
    )
    return click.Option(
        [_flag(name), key],
        metavar="VALUE",
        help=f"{argument.help}. [{argument.accepts}; default: {shown}]".lstrip(". "),
    )


def _pairs(texts: Sequence[str], option: str) -> list[list[str]]:
    for text in texts:
        if "=" not in text:
            raise click.BadParameter(f"'{text}' is not NODE.PARAM=VALUE", param_hint=option)
    return [text.split("=", 1) for text in texts]


def parse_value(text: str) -> Any:
    """The node's declaration converts plain text; a list or a quoted string is written as in TOML."""
    if text.startswith(("[", "{", '"')):
        try:
            return tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError as error:
            raise GraphError(f"cannot read the value {text}: {error}") from None
    return None if text == "None" else text


def _fill_switches(arguments: list[str], switches: set[str]) -> list[str]:
    """Let `--mirror` alone mean `--mirror true`."""
    values = ("true", "false", "yes", "no", "on", "off", "0", "1")
    return [
        f"{word}=true" if word in switches and following.lower() not in values else word
        for word, following in zip(arguments, [*arguments[1:], ""], strict=True)
    ]


def _repeat_inputs(arguments: list[str], input_flags: set[str], command: click.Command) -> list[str]:
    """Give an input all the paths that follow its option, as `--models parts/*.png` means after the shell."""
    takes_value = {
        flag
        for each in command.params
        if isinstance(each, click.Option) and not each.is_flag
        for flag in each.opts
    }
    result: list[str] = []
    trailing: list[tuple[int, str, str]] = []
    flag, first, positionals, words = None, "", 0, iter(arguments)
    for word in words:
        if word == "--":
            rest = list(words)
            result, positionals = [*result, word, *rest], positionals + len(rest)
        elif word.startswith("-"):
            name, has_value, first = word.partition("=")
            flag = name if name in input_flags else None
            result.append(word)
            if name in takes_value and not has_value:
                result += [first] if (first := next(words, "")) else []
        elif flag:
            trailing.append((len(result), flag, first))
            result.append(word)
        else:
            result, positionals = [*result, word], positionals + 1
    if trailing and positionals < 2:
        # No images came elsewhere, so these must be they, unless they could as well be more models.
        _, flag, first = trailing[0]
        paths = [result[place] for place, _, _ in trailing]
        is_sibling = (
            os.path.isfile(first)
            and os.path.dirname(first) == os.path.dirname(paths[0])
            and os.path.isfile(paths[0])
        )
        if (len(paths) == 1 and not is_sibling) or (os.path.isdir(first) and all(map(os.path.isfile, paths))):
            return result
        raise click.UsageError(
            f"cannot tell where {flag} ends and the images begin; put the images before {flag}"
        )
    for place, flag, _ in trailing:
        result[place] = f"{flag}={result[place]}"
    return result
