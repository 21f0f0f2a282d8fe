"""What users can rely on in this version, found through public names and the command alone.

A surface is `{section: {subject: [fact, ...]}}`. Facts are worded so that an addition only adds
some, and anything that breaks a caller takes one away. The section "required" is the reverse: it
lists what a caller must give, and may only shrink.
"""

import inspect
from collections import defaultdict
from pathlib import Path
from typing import is_typeddict

from typer.main import get_command

import reaper
from reaper import api
from reaper.cli import app
from tests.compatibility import outputs

RELEASES = Path(__file__).parent / "releases"


def observe(folder):
    """The surface of this version. `folder` is an empty directory to make runs in."""
    surface = defaultdict(dict)
    add_command(surface, "reaper", get_command(app))
    add_python(surface, folder / "python")
    return {**surface, **outputs.observe(folder)}


def add_command(surface, name, command):
    facts = surface["commands"][name] = []
    required = surface["required"][name] = []
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    for number, argument in enumerate(arguments, 1):
        takes = (argument.metavar or argument.name).strip("[].").split(" or ")
        facts += [f"argument {number} is {what}" for what in takes]
        facts += [f"argument {number} repeats"] * (argument.nargs == -1)
        required += [f"argument {number}"] * argument.required
    for option in [each for each in command.params if each not in arguments]:
        flags = option.opts + option.secondary_opts
        long = [flag for flag in flags if flag.startswith("--")]
        facts += [flag if option.is_flag or option.count else f"{flag} VALUE" for flag in long]
        facts += [f"{short} is {flag}" for short in flags if short not in long for flag in long]
        facts += [f"{flag} repeats" for flag in long if option.multiple]
        required += option.opts[:1] * option.required
    facts += command.context_settings.get("help_option_names", [])
    for word, subcommand in getattr(command, "commands", {}).items():
        add_command(surface, f"{name} {word}", subcommand)


def add_python(surface, root):
    public = {
        f"{module.__name__}.{name}": getattr(module, name)
        for module in (reaper, api)
        for name in module.__all__
    }
    for name, value in public.items():
        if is_typeddict(value):
            surface["python"][name] = [f"key {key}" for key in value.__annotations__]
            surface["required"][name] = sorted(value.__required_keys__)
        elif inspect.isclass(value):
            bases = [other for other, base in public.items() if base in value.__mro__[1:]]
            surface["python"][name] = ["is a class", *(f"is a {base}" for base in bases)]
        elif callable(value):
            add_function(surface, name, value)
    for name, value in returned_objects(root).items():
        kinds = [f"is a {other}" for other, kind in public.items() if kind is type(value)]
        members = [member for member in dir(value) if not member.startswith("_")]
        methods = [m for m in members if inspect.isroutine(getattr(value, m))]
        surface["python"][name] = kinds + [f"has {m}" for m in members if m not in methods]
        for method in methods:
            if getattr(getattr(value, method), "__self__", None) is value:  # not a constructor
                add_function(surface, f"{name}.{method}", getattr(value, method))


def returned_objects(root):
    """Users receive these and never construct them, so only their members are promised."""
    root.mkdir()
    with reaper.track(root) as run:
        plan = api.plan(root, older_than="7d")
        return {
            "reaper.track()": run,
            "reaper.track().usage()": run.usage(),
            "reaper.pin()": reaper.pin(run.url),
            "reaper.api.plan()": plan,
            "reaper.api.plan().runs[0]": plan.runs[0],
            "reaper.api.apply()": api.apply(plan),
            "reaper.api.sweep()": api.sweep(root, older_than="7d"),
        }


def add_function(surface, name, function):
    facts = surface["python"][name] = ["is a function"]
    required = surface["required"][name] = []
    for number, each in enumerate(inspect.signature(function).parameters.values(), 1):
        if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            facts.append(f"{each.kind.description} arguments")
            continue
        facts += [f"argument {number} is {each.name}"] * (each.kind != each.KEYWORD_ONLY)
        facts += [f"keyword {each.name}"] * (each.kind != each.POSITIONAL_ONLY)
        required += [each.name] * (each.default is each.empty)
