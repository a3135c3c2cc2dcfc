"""Reading a JSGF grammar with those that it imports, and tying each reference to its rule."""

import os
from pathlib import Path

from rtspeech.recognition.jsgf import GrammarFile, Reference, Rule, parse_jsgf
from rtspeech.recognition.text_files import TextError, numbered_lines

SUFFIXES = (".gram", ".jsgf")
MAX_CHARACTERS = 8_000_000  # of one file


def read_grammar_text(path: Path) -> str:
    lines, size = [], 0
    for number, line in numbered_lines(path):
        lines.append(line)
        size += len(line)
        if size > MAX_CHARACTERS:
            raise TextError(path, number, f"a grammar file may hold at most {MAX_CHARACTERS:,} characters")
    return "".join(lines)


def public_rules(text: str, path: Path | None) -> list[Rule]:
    """The public rules of a grammar, with every reference in them resolved."""
    root = parse_jsgf(text, path or Path("the grammar"))
    library = _Library(root, may_read_files=path is not None)
    while library.unresolved:
        library.resolve(library.unresolved.pop())
    rules = [rule for rule in root.rules.values() if rule.public]
    if not rules:
        raise TextError(root.path, None, "no rule is public; write 'public' before each rule that may be spoken")
    return rules


class _Library:
    """The files read so far. Each is read once, so grammars may import one another."""

    def __init__(self, root: GrammarFile, *, may_read_files: bool) -> None:
        self._may_read_files = may_read_files
        self.unresolved = [root]
        self._files = {root.path.resolve(): root}

    def resolve(self, file: GrammarFile) -> None:
        imported: dict[str, set[Rule]] = {}  # under each name by which the file may refer to them
        for line in file.imports:
            grammar, _, name = line.name.rpartition(".")
            if not grammar:
                raise TextError(file.path, line.line, f"an import names a grammar and a rule: <{name}.*>, for example")
            other = self._open(grammar, file, line)
            every = [rule for rule in other.rules.values() if rule.public]
            for rule in every if name == "*" else [_public_rule(other, name, file, line)]:
                for prefix in ("", f"{grammar.rpartition('.')[2]}.", f"{grammar}."):
                    imported.setdefault(prefix + rule.name, set()).add(rule)
        for reference in file.references:
            reference.rule = self._find(reference, file, imported.get(reference.name, set()))

    def _find(self, reference: Reference, file: GrammarFile, imported: set[Rule]) -> Rule:
        grammar, _, name = reference.name.rpartition(".")
        is_local = grammar in ("", file.name, file.name.rpartition(".")[2])
        if is_local and name in file.rules:
            return file.rules[name]
        if len(imported) > 1:
            sources = " and ".join(sorted(str(rule.source) for rule in imported))
            raise TextError(file.path, reference.line, f"<{reference.name}> is ambiguous: {sources} define it")
        if imported:
            return next(iter(imported))
        if not is_local:
            return _public_rule(self._open(grammar, file, reference), name, file, reference)
        import difflib

        hint = "".join(f"; did you mean <{close}>?" for close in difflib.get_close_matches(name[:100], file.rules, 1))
        raise TextError(file.path, reference.line, f"<{reference.name}> is not defined{hint}")

    def _open(self, grammar: str, file: GrammarFile, reference: Reference) -> GrammarFile:
        """Find the grammar a.b as a/b.gram, a.b.gram or b.gram, beside `file` or at the root of its package."""
        if not self._may_read_files:
            raise TextError(file.path, reference.line, "only a grammar in a file can use another grammar's rules")
        parts = grammar.split(".")
        if not all(part.replace("-", "").replace("_", "").replace("$", "").isalnum() for part in parts):
            raise TextError(file.path, reference.line, f"{grammar[:40]!r} is not the name of a grammar")
        folder = file.path.absolute().parent
        package = tuple(file.name.split(".")[:-1])
        top = folder.parents[len(package) - 1] if package and folder.parts[-len(package) :] == package else folder
        for stem in (top.joinpath(*parts), folder / grammar, folder / parts[-1]):
            for path in (Path(f"{stem}{suffix}") for suffix in SUFFIXES):
                if os.path.isfile(path):
                    if path.resolve() not in self._files:
                        self._files[path.resolve()] = parse_jsgf(read_grammar_text(path), path)
                        self.unresolved.append(self._files[path.resolve()])
                    return self._files[path.resolve()]
        raise TextError(
            file.path, reference.line, f"cannot find the grammar {grammar}; put {parts[-1]}.gram in {folder}"
        )


def _public_rule(other: GrammarFile, name: str, file: GrammarFile, reference: Reference) -> Rule:
    rule = other.rules.get(name)
    if rule is None or not rule.public:
        raise TextError(file.path, reference.line, f"{other.path.name} has no public rule <{name}>")
    return rule
