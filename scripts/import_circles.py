"""Checks that each crate's modules import downwards only, and that a type's methods are in its module.

    python scripts/import_circles.py [FOLDER...]    every crate under the folders, or in the repository
    python scripts/import_circles.py --self-test    shows that each fault is found

A name counts as an import of the file that defines it, whichever `use` it came through, so a re-export
neither makes a circle nor hides one. Circles are looked for among files, and among the files and
folders that stand side by side. Modules under `#[cfg(test)]` are left out.
"""

import os
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).resolve().parent.parent
CRATE_ROOTS = [
    "src/lib.rs",
    "src/main.rs",
    "src/bin/*.rs",
    "tests/*.rs",
    "tests/*/main.rs",
]

# Types whose methods may be spread over their crate, by the crate's folder.
SPREAD_TYPES = {
    # It is only a connection. Each kind of item has a file with its type, its attributes and its
    # requests, and those files share no state. Gathering the methods would split every format in two.
    ("store", "Store"),
}

TOKEN = re.compile(
    r"""
    //[^\n]* | /\*.*?\*/
    | [bc]?r(?P<hashes>\#*)".*?"(?P=hashes) | [bc]?"(?:\\.|[^"\\])*"
    | b?'(?:\\.[^']*|[^'\\])'
    | (?P<code> '?\w+ | :: | -> | \S )
    """,
    re.VERBOSE | re.DOTALL,
)
DEFINERS = {"const", "enum", "fn", "static", "struct", "trait", "type", "union"}
TEST_ONLY = "# [ cfg ( test ) ]"

Name = tuple[str, ...]
"""A path, such as `("bucket", "view")`. A module's is from the crate's root."""

Graph = dict[str, dict[str, str]]
"""Who imports whom, and one name that shows it."""


@dataclass
class Module:
    file: Path
    defined: set[str] = field(default_factory=set)
    imported: dict[str, Name] = field(default_factory=dict)
    globs: list[Name] = field(default_factory=list)
    mentioned: list[Name] = field(default_factory=list)
    implemented: list[Name] = field(default_factory=list)


def tokens_of(file: Path) -> list[str]:
    """The code, without comments and literals."""
    matches = TOKEN.finditer(file.read_text(encoding="utf-8"))
    return [match["code"] for match in matches if match["code"]]


def after_closing(tokens: list[str], start: int, opening: str, closing: str) -> int:
    depth = 0
    for at in range(start, len(tokens)):
        depth += (tokens[at] == opening) - (tokens[at] == closing)
        if depth == 0:
            return at + 1
    return len(tokens)


def path_at(tokens: list[str], at: int) -> Name:
    path = [tokens[at]]
    while tokens[at + 1 : at + 2] == ["::"] and tokens[at + 2].isidentifier():
        at += 2
        path.append(tokens[at])
    return tuple(path)


def use_tree(tokens: list[str]) -> Iterator[tuple[str, Name]]:
    """Each name that a `use` binds, or `*`, with its path."""
    prefixes: list[Name] = [()]
    words: list[str] = []
    for token in [*tokens, ","]:
        if token == "{":
            prefixes.append((*prefixes[-1], *words))
            words = []
        elif token in ",}":
            if words:
                written = words[:-2] if "as" in words else words
                path = (*prefixes[-1], *written)
                if path[-1] in ("self", "*"):
                    path = path[:-1]
                yield (path[-1] if words[-1] == "self" else words[-1]), path
            words = []
            if token == "}":
                prefixes.pop()
        elif token != "::":
            words.append(token)


def inherent_type(tokens: list[str], at: int) -> Name | None:
    """The type of the `impl` at `at`, unless it implements a trait or is itself a type."""
    if at > 0 and tokens[at - 1] not in "{};]":
        return None
    at += 1
    if tokens[at] == "<":
        at = after_closing(tokens, at, "<", ">")
    header = tokens[at : tokens.index("{", at)]
    if "where" in header:
        header = header[: header.index("where")]
    return None if "for" in header else path_at(tokens, at)


class Crate:
    def __init__(self, root: Path) -> None:
        self.modules: dict[Name, Module] = {}
        self.read((), root, root.parent, tokens_of(root))

    def read(self, name: Name, file: Path, folder: Path, tokens: list[str]) -> None:
        module = self.modules[name] = Module(file)
        depth = 0
        at = 0
        while at < len(tokens):
            token = tokens[at]
            previous = tokens[at - 1] if at else ""
            if token == "mod":
                at = self.read_child(name, folder, tokens, at)
                continue
            if token == "use" and tokens[at + 1] != "<":
                end = tokens.index(";", at)
                for bound, path in use_tree(tokens[at + 1 : end]):
                    if bound == "*":
                        module.globs.append(path)
                    else:
                        module.imported[bound] = path
                    if previous not in ("pub", ")"):
                        module.mentioned.append(path)
                at = end
            elif token == "impl":
                if implemented := inherent_type(tokens, at):
                    module.implemented.append(implemented)
            elif token in DEFINERS and depth == 0:
                module.defined.add(tokens[at + 1])
            elif token.isidentifier() and previous not in ("::", "."):
                path = path_at(tokens, at)
                # A lone word in lower case is a variable or a field, unless it is called.
                if len(path) > 1 or token[0].isupper() or tokens[at + 1] == "(":
                    module.mentioned.append(path)
            depth += (token == "{") - (token == "}")
            at += 1

    def read_child(self, parent: Name, folder: Path, tokens: list[str], at: int) -> int:
        """Reads the `mod` at `at`, and gives the position after it."""
        word = tokens[at + 1]
        inline = tokens[at + 2] == "{"
        end = after_closing(tokens, at + 2, "{", "}") if inline else at + 3
        before = " ".join(tokens[max(at - 12, 0) : at])
        if TEST_ONLY in re.split("[;}]", before)[-1]:
            return end
        if inline:
            file = self.modules[parent].file
            body = tokens[at + 3 : end - 1]
        else:
            file = folder / f"{word}.rs"
            if not file.exists():
                file = folder / word / "mod.rs"
            body = tokens_of(file)
        self.read((*parent, word), file, folder / word, body)
        return end

    def resolve(
        self, start: Name, path: Name, seen: frozenset[tuple[Name, str]] = frozenset()
    ) -> Name | None:
        """The full path of the module or item that `path` means in `start`, if it is this crate's."""
        here = start
        for word in path:
            if here not in self.modules:
                break
            found = self.look_up(here, word, seen)
            if found is None:
                return None
            here = found
        return here

    def look_up(
        self, here: Name, word: str, seen: frozenset[tuple[Name, str]]
    ) -> Name | None:
        relative = {"crate": (), "self": here, "super": here[:-1]}
        if word in relative:
            return relative[word]
        module = self.modules[here]
        if (*here, word) in self.modules or word in module.defined:
            return (*here, word)
        if (here, word) in seen:
            return None
        seen |= {(here, word)}
        if word in module.imported:
            return self.resolve(here, module.imported[word], seen)
        for glob in module.globs:
            source = self.resolve(here, glob, seen)
            if source in self.modules and (found := self.look_up(source, word, seen)):
                return found
        return None

    def home(self, start: Name, path: Name) -> Name | None:
        """The module that defines the item, if it is an item of this crate."""
        item = self.resolve(start, path)
        return None if item is None or item in self.modules else item[:-1]

    def imports(self) -> Iterator[tuple[Name, Name, str]]:
        for name, module in self.modules.items():
            for path in module.mentioned:
                home = self.home(name, path)
                if home is not None and self.modules[home].file != module.file:
                    yield name, home, "::".join(path)

    def label(self, name: Name) -> str:
        root = self.modules[()].file.parent
        return str(self.modules[name].file.relative_to(root))

    def side(self, name: Name, other: Name) -> str:
        """The file or folder that holds `name`, in the innermost folder that holds both."""
        shared = 0
        while shared < len(name) and name[: shared + 1] == other[: shared + 1]:
            shared += 1
        holder = name[: shared + 1]
        files = {
            module.file
            for inner, module in self.modules.items()
            if inner[: len(holder)] == holder
        }
        if len(holder) > shared and len(files) > 1:
            return "/".join(holder) + "/"
        return self.label(holder)


def reachable(graph: Graph, start: str) -> set[str]:
    found: set[str] = set()
    waiting = [start]
    while waiting:
        new = graph.get(waiting.pop(), {}).keys() - found
        found |= new
        waiting.extend(new)
    return found


def circles(graph: Graph) -> Iterator[str]:
    """Each largest group whose members all reach each other, with the imports inside it."""
    reach = {node: reachable(graph, node) for node in graph}
    groups = {
        tuple(sorted(other for other in reach[node] if node in reach.get(other, ())))
        for node in graph
    }
    for group in sorted(groups - {()}):
        lines = [f"circle: {', '.join(group)}"]
        for node in group:
            inside = sorted(graph[node].keys() & group)
            lines += [f"    {node} -> {to}: {graph[node][to]}" for to in inside]
        yield "\n".join(lines)


def faults(root: Path) -> list[str]:
    try:
        crate = Crate(root)
    except FileNotFoundError as error:
        return [f"a `mod` has no file: {os.path.relpath(error.filename)}"]
    files: Graph = {}
    folders: Graph = {}
    for user, home, path in crate.imports():
        files.setdefault(crate.label(user), {}).setdefault(crate.label(home), path)
        sides = folders.setdefault(crate.side(user, home), {})
        sides.setdefault(crate.side(home, user), path)
    found = list(dict.fromkeys([*circles(files), *circles(folders)]))
    for name, module in crate.modules.items():
        for implemented in module.implemented:
            defining = crate.home(name, implemented)
            if defining is None or crate.modules[defining].file == module.file:
                continue
            if (root.parent.parent.name, implemented[-1]) not in SPREAD_TYPES:
                found.append(
                    f"impl {implemented[-1]} is in {crate.label(name)},"
                    f" and the type in {crate.label(defining)}"
                )
    return found


def crate_roots(folder: Path) -> list[Path]:
    manifests = [
        manifest
        for depth in range(3)
        for manifest in folder.glob("*/" * depth + "Cargo.toml")
    ]
    return sorted(
        root
        for manifest in manifests
        for pattern in CRATE_ROOTS
        for root in manifest.parent.glob(pattern)
    )


def self_test() -> None:
    sound = {
        "lib.rs": "mod a; mod b; mod c; pub use a::A; pub use b::{B, inner::Inner};",
        "a.rs": "use crate::B; pub struct A(B);",
        "b/mod.rs": "pub mod inner; pub struct B;",
        "b/inner.rs": "pub struct Inner;",
        "c.rs": "pub fn c() {}",
    }
    cases: list[tuple[str, str, list[str]]] = [
        ("c.rs", "use crate::{A, B}; impl Clone for A {} fn f(_: impl B) {}", []),
        ("b/mod.rs", '// crate::A\nconst S: &str = "crate::A";', []),
        ("b/mod.rs", "#[cfg(test)] mod tests { use crate::A; }", []),
        ("b/inner.rs", "use super::B;", []),
        ("b/inner.rs", "use crate::A;", ["circle: a.rs, b/"]),
        ("b/inner.rs", "fn f(_: super::super::a::A) {}", ["circle: a.rs, b/"]),
        ("b/inner.rs", "use crate::*; fn f(_: A) {}", ["circle: a.rs, b/"]),
        (
            "b/mod.rs",
            "use crate::{a::{self as first}}; fn f(_: first::A) {}",
            ["circle: a.rs, b/mod.rs", "circle: a.rs, b/"],
        ),
        (
            "c.rs",
            "impl<T: Fn() -> u8> crate::Inner<T> {}",
            ["impl Inner is in c.rs, and the type in b/inner.rs"],
        ),
    ]
    for changed, addition, expected in cases:
        with TemporaryDirectory() as folder:
            Path(folder, "b").mkdir()
            for file, text in sound.items():
                Path(folder, file).write_text(text + addition * (file == changed))
            found = [fault.split("\n")[0] for fault in faults(Path(folder, "lib.rs"))]
        if found != expected:
            sys.exit(f"{changed} with {addition!r} gave {found}, not {expected}")
    print(f"{len(cases)} made-up crates were judged rightly.")


def main(arguments: list[str]) -> None:
    if arguments == ["--self-test"]:
        self_test()
        return
    folders = [Path(argument) for argument in arguments] or [ROOT]
    roots = [root for folder in folders for root in crate_roots(folder.resolve())]
    if not roots:
        sys.exit("There is no crate there.")
    found = [
        f"{os.path.relpath(root)}: {fault}" for root in roots for fault in faults(root)
    ]
    if found:
        sys.exit("\n".join(found))
    print(f"No circle and no stray impl in {len(roots)} crates.")


if __name__ == "__main__":
    main(sys.argv[1:])
