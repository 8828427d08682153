"""The reference and the JSON schema, from the models. `python -m trimtab.config.reference` rewrites both."""

import json
from pathlib import Path

from trimtab.config import figures, measuring, studies
from trimtab.config.base import Section
from trimtab.config.root import Config

_SECTIONS: dict[str, type[Section]] = {
    "Top level": Config,
    "`cpi.<name>`": measuring.Cpi,
    "`cpi.<name>.commands.<name>`": measuring.Command,
    "`cpi.<name>.counts[]`": measuring.CountsFile,
    "`cpi.<name>.nodes.<name>`, `clocks.<name>.nodes.<name>`": measuring.NodeType,
    "`clocks.<name>`": measuring.Clocks,
    "`replay.<name>`": studies.Replay,
    "`frequency.<name>`": studies.FrequencyReplay,
    "`frequency.<name>.frequencies[]`": studies.FrequencyRule,
    "`frequency.<name>.stall_share`, as a fitted slope": studies.FittedShare,
    "`imbalance.<name>`": studies.Imbalance,
    "`alibaba.<name>`": studies.Alibaba,
    "`alibaba.<name>.replay`": studies.Grid,
    "A download, in place of a path": studies.Download,
    "`figures.<name>`": figures.Figure,
    "`figures.<name>.labels`": figures.Labels,
}
_HEAD = """# Config reference

<!-- Generated from src/trimtab/config by `python -m trimtab.config.reference`. -->

The workflow reads the file given with `--configfile`, or else `config/config.yaml` in the working folder,
or else the packaged example. It never merges your file with the example. Paths are relative to the working
folder. Keys match in any letter case, an unknown key is an error, and one value may stand for a list of one.
A study's results go to `results/<study>/<name>/`; a name with other characters than letters, digits, `_` and
`-` gets a safe folder name there. `schema.json` serves editors.
"""


def markdown() -> str:
    lines = [_HEAD]
    for title, model in _SECTIONS.items():
        lines += [f"## {title}", "", "| Key | Default | Meaning |", "|---|---|---|"]
        for name, field in model.model_fields.items():
            is_empty = field.default in (None, [], {}) or isinstance(field.default, Section)
            default = "required" if field.is_required() else "" if is_empty else f"`{json.dumps(field.default)}`"
            lines.append(f"| `{name}` | {default.replace(chr(34), '')} | {field.description} |")
        lines.append("")
    return "\n".join(lines)


def schema() -> str:
    return json.dumps(Config.model_json_schema(), indent=1) + "\n"


if __name__ == "__main__":
    Path("config/README.md").write_text(markdown())
    Path("config/schema.json").write_text(schema())
