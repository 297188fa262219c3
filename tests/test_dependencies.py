import ast
import re
import sys
import tomllib
from pathlib import Path

CHECKOUT = Path(__file__).parent.parent


def test_every_library_that_the_source_imports_is_declared():
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = project["optional-dependencies"]
    wanted = project["dependencies"] + extras["plot"] + extras["notebook"]
    declared = {re.match(r"[\w-]+", line)[0].replace("-", "_") for line in wanted}
    imported = set()
    for path in (CHECKOUT / "lispllm").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                imported |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                imported.add(node.module.partition(".")[0])
    libraries = {name.lower() for name in imported - sys.stdlib_module_names}
    assert "numpy" in libraries and not libraries - declared
