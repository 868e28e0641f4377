"""A command's flags, from its function's annotations. A dataclass is a shared group of them."""

import inspect
from collections.abc import Callable
from dataclasses import is_dataclass
from types import NoneType, UnionType
from typing import Any, get_args, get_origin

import click


class Option:
    """Annotates a flag. Its name is its parameter's, and a list may be repeated."""

    def __init__(
        self,
        *names: str,
        help: str,
        metavar: str | None = None,
        parser: Callable[[str], Any] | None = None,
        section: str = "Options",
    ) -> None:
        self.names, self.help, self.metavar = names, help, metavar
        self.parser, self.section = parser, section


class Argument(Option):
    """Annotates a word, or a list of words, given by position."""

    def __init__(self, *, help: str, metavar: str | None = None) -> None:
        super().__init__(help=help, metavar=metavar, section="Arguments")


class Command(click.Command):
    def __init__(self, name: str, function: Callable[..., None]) -> None:
        self.function, self.groups = function, dict[str, tuple[Any, list[str]]]()
        self.flags: dict[str, Option] = {}
        super().__init__(name, help=function.__doc__, callback=self._call)
        for own in inspect.signature(function).parameters.values():
            group: Any = own.annotation
            members = [own]
            if is_dataclass(own.annotation):
                members = list(inspect.signature(group).parameters.values())
                self.groups[own.name] = group, [member.name for member in members]
            self.params += map(self._parameter, members)

    def _parameter(self, declared: inspect.Parameter) -> click.Parameter:
        kind, flag = get_args(declared.annotation)
        self.flags[declared.name] = flag
        if isinstance(kind, UnionType):
            (kind,) = {*get_args(kind)} - {NoneType}
        several, required = get_origin(kind) is list, declared.default is declared.empty
        if isinstance(flag, Argument):
            count = -1 if several else 1
            return click.Argument([declared.name], True, nargs=count, metavar=flag.metavar)
        word = declared.name.replace("_", "-")
        names = flag.names or [f"--{word}/--no-{word}" if kind is bool else f"--{word}"]
        settings: dict[str, Any] = {"required": True} if required else {"default": declared.default}
        if kind is bool:
            settings["is_flag"] = True
        else:
            settings |= {"type": str if several or flag.parser else kind, "multiple": several}
        shown = not required and declared.default not in (None, False)
        return click.Option(
            [declared.name, *names],
            help=flag.help,
            metavar=flag.metavar or ("NUMBER" if kind is float else None),
            show_default=shown,
            **settings,
        )

    def _call(self, **given: Any) -> None:
        for name, value in given.items():
            if isinstance(value, tuple):
                given[name] = list(value) or None
            elif value is not None and (parser := self.flags[name].parser):
                given[name] = parser(value)
        for name, (group, members) in self.groups.items():
            given[name] = group(**{member: given.pop(member) for member in members})
        self.function(**given)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """In sections: the flags of one kind of model come after those that everyone needs."""
        sections: dict[str, list[Any]] = {"Arguments": [], "Options": []}
        for parameter in self.get_params(ctx):
            flag = self.flags.get(str(parameter.name)) or Option(help="")
            record = parameter.get_help_record(ctx)
            if isinstance(flag, Argument):
                record = flag.metavar or str(parameter.name).upper(), flag.help
            sections.setdefault(flag.section, []).append(record)
        for title, records in sections.items():
            with formatter.section(title):
                formatter.write_dl(records)
