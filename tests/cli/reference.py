"""Writes the reference in docs/cli.md from the parsers: `python -m tests.cli.reference`."""

import argparse
from collections import Counter
from pathlib import Path

from trunkline.commands import VERBS, parser_for

PAGE = Path(__file__).parents[2] / "docs" / "cli.md"
MARK = "<!-- Generated from here on by: python -m tests.cli.reference -->\n"
COMMON = {"help", "as_name", "json"}


def parsers():
    for verb in VERBS:
        parser = parser_for(verb)
        groups = [action for action in parser._actions if isinstance(action, argparse._SubParsersAction)]
        yield from groups[0].choices.values() if groups else [parser]


def examples(parser):
    return [line.strip() for line in parser.epilog.splitlines()[1:]]


def spelling(action):
    value = action.metavar or ("\\|".join(action.choices) if action.choices else action.dest.upper())
    if not action.option_strings:
        return value + ("..." if action.nargs in ("*", "+") else "")
    return ", ".join(action.option_strings) + ("" if action.nargs == 0 else f" {value}")


def rows(parser):
    """Each argument's spelling and meaning."""
    own = [action for action in parser._actions if action.dest not in COMMON]
    return [(spelling(action), "(required) " * required(action) + meaning(action)) for action in own]


def shared_options():
    """Those that several verbs have, with one meaning wherever they are spelled so."""
    uses = Counter(row for parser in parsers() for row in rows(parser) if row[0].startswith("-"))
    meanings = Counter(name for name, _ in uses)
    return [row for row, count in uses.items() if count > 1 and meanings[row[0]] == 1]


def table(listed):
    return "\n".join(["| Argument | Meaning |", "|---|---|", *(f"| `{name}` | {text} |" for name, text in listed)])


def section(parser, shared):
    own = [row for row in rows(parser) if row not in shared]
    borrowed = [f"`{row[0].split()[0].rstrip(',')}`" for row in rows(parser) if row in shared]
    choices = [group._group_actions for group in parser._mutually_exclusive_groups if group.required]
    return [
        f"### {parser.prog.removeprefix('trunkline ')}",
        parser.description.strip(),
        "\n".join(f"    {line}" for line in examples(parser)),
        *([table(own)] if own else []),
        *([f"Common options: {', '.join(borrowed)}."] if borrowed else []),
        *(f"Give one of {', '.join(f'`{spelling(action)}`' for action in choice)}." for choice in choices),
    ]


def meaning(action):
    return action.help or f"the {action.dest}"


def required(action):
    return bool(action.option_strings) and action.required


def page():
    prose = PAGE.read_text(encoding="utf-8").partition(MARK)[0]
    shared = shared_options()
    sections = [part for parser in parsers() for part in section(parser, shared)]
    return prose + MARK + "\n" + "\n\n".join(["### Common options", table(shared), *sections]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8", newline="\n")
