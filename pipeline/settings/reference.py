"""The list of keys, for `paclab keys` and docs/config.md, drawn from the options classes."""

import textwrap
from dataclasses import dataclass

from kernels.options import Key, keys_of
from pipeline.settings import schema


@dataclass(frozen=True)
class Entry:
    name: str
    key: Key
    owners: list[str]  # empty when every option of the group has it

    @property
    def default(self) -> str:
        value = self.key.default
        if isinstance(value, tuple):
            return ",".join(map(str, value)) or "none"
        if value is None:
            return "auto" if "utomatic" in self.key.limits.help else "none"
        return str(value).lower() if isinstance(value, bool) else str(value)


def entries() -> list[Entry]:
    listed = []
    for group, classes in schema.GROUPS.items():
        owners: dict[tuple[str, Key], list[str]] = {}
        for option, options in classes.items():
            for name, key in keys_of(options).items():
                owners.setdefault((name, key), []).append(option)
        for (name, key), having in sorted(owners.items(), key=lambda item: (-len(item[1]), item[1])):
            listed.append(Entry(f"{group}.{name}", key, having if len(having) < len(classes) else []))
    grouped = tuple(f"{group}." for group in schema.GROUPS)
    return listed + [
        Entry(name, key, []) for name, key in schema.all_keys().items() if not name.startswith(grouped)
    ]


def print_keys(prefix: str) -> None:
    matching = [entry for entry in entries() if entry.name.startswith(prefix)]
    if not matching:
        raise schema.unknown_key(prefix)
    for entry in matching:
        print(f"{entry.name}={entry.default}" + (f"   ({', '.join(entry.owners)})" if entry.owners else ""))
        text = f"{entry.key.limits.help} Takes {entry.key.accepted()}."
        print(textwrap.fill(text, 100, initial_indent="    ", subsequent_indent="    "))


def markdown() -> str:
    rows = ["| Key | Default | For | Takes | Meaning |", "|---|---|---|---|---|"]
    for entry in entries():
        cells = [
            f"`{entry.name}`",
            entry.default,
            ", ".join(entry.owners) or "all",
            entry.key.accepted(),
            entry.key.limits.help,
        ]
        rows.append("| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |")
    return "\n".join(rows) + "\n"


if __name__ == "__main__":
    print(markdown(), end="")
