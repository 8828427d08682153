"""What a program can rely on. Run on a release's checkout, this prints that release's snapshot:

PYTHONPATH=RELEASE/src python tests/surface.py RELEASE    # after its example has run there
"""

import inspect
import json
import subprocess
import sys
from pathlib import Path

import typer.main

from trimtab import api, clock
from trimtab.cli import main

PRIVATE_COMMANDS = {"step"}


def _commands(asked=None):
    app = main.build_app(asked) if hasattr(main, "build_app") else main.app
    return typer.main.get_command(app).commands


def flags():
    """For each command, its flags, and its arguments by their place."""
    found = {}
    for name in sorted(set(_commands()) - PRIVATE_COMMANDS):
        parameters = _commands(name)[name].params
        options = [flag for parameter in parameters for flag in parameter.opts if flag.startswith("-")]
        arguments = [parameter for parameter in parameters if parameter.param_type_name == "argument"]
        found[name] = sorted(options) + [f"argument {place + 1}" for place in range(len(arguments))]
    return found


def config_keys(root):
    schema = json.loads((root / "config/schema.json").read_text())

    def walk(node, path):
        if "$ref" in node:
            yield from walk(schema["$defs"][node["$ref"].rpartition("/")[2]], path)
        for choice in node.get("anyOf", []):
            yield from walk(choice, path)
        for value in node.get("enum", []):
            yield f"{path} = {value}"
        for key, child in node.get("properties", {}).items():
            yield f"{path}.{key}"
            yield from walk(child, f"{path}.{key}")
        for child in (node.get("items"), node.get("additionalProperties")):
            if isinstance(child, dict):
                yield from walk(child, path)

    return sorted({key.removeprefix(".") for key in walk(schema, "")})


def rules(root, folder):
    command = [sys.executable, "-m", "snakemake", "--snakefile", root / "Snakefile", "--list-rules"]
    listed = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
    return sorted(line.split()[0] for line in listed.stdout.splitlines() if line.strip())


def functions():
    """For each public name, the parameters that can be given by their place."""
    public = {f"api.{name}": getattr(api, name) for name in api.__all__}
    public |= {f"clock.{name}": getattr(clock, name) for name in ("ticks", "ticks_per_second", "domain")}
    found = {}
    for name, value in public.items():
        parameters = inspect.signature(value).parameters.values() if inspect.isfunction(value) else []
        found[name] = [parameter.name for parameter in parameters if parameter.kind == parameter.POSITIONAL_OR_KEYWORD]
    return found


def columns(folder):
    """Of each table of the example's studies, but for the two that depend on the host."""
    found = {}
    for summary in sorted(folder.glob("results/*/*/summary.json")):
        if summary.parent.name != "this-host" and summary.parts[-3] != "converted":
            for table in sorted(summary.parent.glob("*.csv")):
                with table.open() as lines:
                    found[str(table.relative_to(folder))] = lines.readline().strip()
    return found


if __name__ == "__main__":
    release = Path(sys.argv[1]).resolve()
    snapshot = {
        "flags": flags(),
        "config_keys": config_keys(release),
        "rules": rules(release, release),
        "functions": functions(),
        "columns": columns(release),
    }
    print(json.dumps(snapshot, indent=1))
