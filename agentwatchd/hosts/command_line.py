"""A host's arguments, told apart well enough to give the same options with another prompt."""

import re
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from agentwatchd.errors import UserError

_OPTION = re.compile(r"--?[A-Za-z]")


class Grammar(NamedTuple):
    """Names, with spaces between. Any other option takes the next word, unless that is an option."""

    flags: str  # These take no value.
    lists: str = ""  # These take every word up to the next option.


class Option(NamedTuple):
    name: str
    values: list[str]
    words: list[str]  # As it can be given again.


@dataclass
class CommandLine:
    options: list[Option]
    operands: list[str]  # Subcommands and the prompt.

    @classmethod
    def read(cls, arguments: Sequence[str], grammar: Grammar) -> Self:
        line, words = cls([], []), deque(arguments)
        flags, lists = grammar.flags.split(), grammar.lists.split()
        while words and (word := words.popleft()) != "--":
            name, equals, value = word.partition("=")
            if not _OPTION.match(word):
                line.operands.append(word)
            elif word[:2] in flags and word[2:3].isalpha():  # As in `-cp`.
                words.extendleft((f"-{word[2:]}", word[:2]))
            elif word[1] != "-" and len(name) > 2:  # As in `-ojson`.
                line.options.append(Option(word[:2], [word[2:]], [word]))
            elif equals or name in flags:
                line.options.append(Option(name, [value] if equals else [], [word]))
            else:
                values: list[str] = []
                while words and words[0] != "--" and not _OPTION.match(words[0]):
                    if values and name not in lists:
                        break
                    values.append(words.popleft())
                line.options.append(Option(name, values, [word, *values]))
        line.operands += words
        return line

    def value(self, names: str) -> str | None:
        """The last that one of these options was given."""
        values = [value for each in self.options if each.name in names.split() for value in each.values]
        return values[-1] if values else None

    def without(self, names: str) -> list[str]:
        """The words of its other options, and no operand."""
        return [word for each in self.options if each.name not in names.split() for word in each.words]

    def refuse(self, names: str, why: str) -> None:
        for each in self.options:
            if each.name in names.split():
                raise UserError(f"with {each.name} {why}")
