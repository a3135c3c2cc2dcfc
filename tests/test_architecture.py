import ast
import re
from pathlib import Path

import pytest

import rtspeech

ROOT = Path(rtspeech.__file__).parent
PAGE = (Path(__file__).parents[1] / "docs" / "architecture.md").read_text(encoding="utf-8")
LAYERS = [*re.findall(r"`(\w+)`", "".join(re.findall(r"^\| `[^|]*", PAGE, re.MULTILINE))), "__main__"]


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


SOURCES = {
    path.relative_to(ROOT): list(imports(path)) for path in sorted(ROOT.rglob("*.py")) if path != ROOT / "__init__.py"
}


def test_imports_point_up_the_layers():
    wrong = [
        (str(path), name[1])
        for path, names in SOURCES.items()
        for name in names
        if name[0] == "rtspeech"
        and name[1:]
        and name[1] in LAYERS[LAYERS.index(path.parts[0].removesuffix(".py")) + 1 :]
    ]
    assert wrong == []


@pytest.mark.parametrize(
    ("package", "home"), [("torch", "training/"), ("distributed", "training/"), ("numba", "engine/lowering.py")]
)
def test_heavy_and_private_imports_stay_at_home(package, home):
    users = [path.as_posix() for path, names in SOURCES.items() if any(name[0] == package for name in names)]
    assert [path for path in users if not path.startswith(home)] == []
