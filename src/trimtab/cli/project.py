"""Commands that work on a study's folder."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from trimtab.errors import InputError

app = typer.Typer()


@app.command(
    context_settings={"allow_extra_args": True, "ignore_unknown_options": True}, options_metavar="[SNAKEMAKE ARGS]"
)
def run() -> None:
    """Run the workflow here, to results/report/index.html.

    It reads config/config.yaml, or --configfile FILE, or else runs the example.
    Targets: all, cpi, clocks, replay, imbalance, figures, regenerate.
    """
    from trimtab.workflow.launch import run_workflow

    raise typer.Exit(run_workflow(sys.argv[sys.argv.index("run") + 1 :]))


@app.command()
def init(folder: Annotated[Path, typer.Argument(metavar="[DIR]")] = Path()) -> None:
    """Start a study: write a commented config/config.yaml."""
    from trimtab.workflow.bundle import BUNDLE, LOCAL_CONFIG

    target = folder / LOCAL_CONFIG
    if target.exists():
        raise InputError(f"{target} exists already; edit it, or name another folder")
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_bytes((BUNDLE / "config/template.yaml").read_bytes())
    print(f"Wrote {target}. Edit it, then run `trimtab run` in {folder.resolve()}.")


@app.command()
def verify(
    manifest: Annotated[Path, typer.Argument(metavar="[MANIFEST]")] = Path("results/manifest.json"),
    configfile: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The config, if not config/config.yaml.")
    ] = None,
) -> None:
    """Say what differs from a manifest: config, versions, inputs, records, outputs. Exits 1 if anything does."""
    from trimtab.workflow.manifest import differences, read_manifest
    from trimtab.workflow.sources import load_config

    found = list(differences(read_manifest(manifest), load_config([configfile] if configfile else [], {})[0]))
    print("\n".join(found) or f"Everything matches {manifest}.")
    raise typer.Exit(bool(found))
