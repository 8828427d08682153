"""Commands that work on a study's folder."""

import argparse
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
    """Run every study of the config, and write results/report/index.html.

    It reads config/config.yaml, or --configfile FILE, or else runs the example.
    To run only a part, name a target: all, experiments, cpi, clocks, replay, imbalance, figures, regenerate
    or remeasure.
    It shows progress and then the findings; --full-log shows all of Snakemake's output instead.
    """
    from trimtab.workflow.launch import run_workflow

    arguments = sys.argv[sys.argv.index("run") + 1 :]
    _refuse_wrong_files(arguments)
    raise typer.Exit(run_workflow(arguments))


def _refuse_wrong_files(arguments: list[str]) -> None:
    """Raise for a bad config or an input named as a target; Snakemake would stumble, or take it as done."""
    from trimtab.config.yaml_text import read_yaml
    from trimtab.readers.uses import Use, refuse_other_use
    from trimtab.workflow.layout import Layout

    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--configfile", "--configfiles", nargs="*", type=Path, default=[])
    known, _ = parser.parse_known_args(arguments)
    for file in known.configfile:
        read_yaml(file)
    if arguments and not arguments[0].startswith("-"):
        target = Path(arguments[0]).resolve()
        if target.is_file() and not target.is_relative_to(Layout(Path()).results.resolve()):
            refuse_other_use(Use.TARGET, Path(arguments[0]))


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]")] = Path(),
    example: Annotated[bool, typer.Option("--example", help="Write the example's config, with its data.")] = False,
) -> None:
    """Start a study: write a commented config/config.yaml, and a Snakefile with its profiles.

    A file that exists stays as it is.
    """
    from trimtab.workflow.bundle import LOCAL_CONFIG
    from trimtab.workflow.new_project import write_project

    written, kept = write_project(folder, example)
    for file in kept:
        print(f"Kept {file}, which exists already.")
    tops = dict.fromkeys(
        file if file == folder / LOCAL_CONFIG else folder / file.relative_to(folder).parts[0] for file in written
    )
    print(f"Wrote {', '.join(map(str, tops))}.")
    print(f"{'Run' if example else 'Edit the config, then run'} `trimtab run` in {folder.resolve()}.")


ConfigFile = Annotated[Path | None, typer.Option(metavar="FILE", help="The config, if not config/config.yaml.")]


@app.command()
def verify(
    manifest: Annotated[Path, typer.Argument(metavar="[MANIFEST]")] = Path("results/manifest.json"),
    configfile: ConfigFile = None,
) -> None:
    """Check that nothing has changed since the last run.

    It compares the config, versions, inputs, raw measurements and outputs with the manifest, the list of checksums
    that `trimtab run` writes to results/manifest.json. It exits with 1 if anything differs.
    Of an experiment that was measured again, it says whether the new results bear out the old.
    """
    from trimtab.readers.uses import Use, read_for
    from trimtab.support.names import visible
    from trimtab.workflow.archive.manifest import read_manifest
    from trimtab.workflow.archive.verify import verdict_on
    from trimtab.workflow.sources import load_config

    with read_for(Use.MANIFEST, manifest):
        content = read_manifest(manifest)
    config, _ = load_config([configfile] if configfile else [], {})
    verdict = verdict_on(content, config)
    for sentence in verdict.unchecked:
        print(sentence, file=sys.stderr)
    matches = f"Everything {'that could be checked ' if verdict.unchecked else ''}matches {manifest}."
    print("\n".join(map(visible, [*verdict.differences, *verdict.findings])) or matches)
    raise typer.Exit(not verdict.holds)


@app.command()
def pack(
    out: Annotated[Path, typer.Argument(metavar="[ARCHIVE]")] = Path("artifact.tar.gz"),
    configfile: ConfigFile = None,
    max_input_mb: Annotated[float, typer.Option(min=0, metavar="MB", help="Larger inputs are only listed.")] = 100,
    anonymous: Annotated[
        bool, typer.Option("--anonymous", help="Also remove user and host names, for double-blind review.")
    ] = False,
) -> None:
    """Pack all that a reviewer needs to regenerate the results, or to measure again.

    The archive, artifact.tar.gz by default, holds the config without its secrets, the inputs and raw measurements
    that were read, the sources of the measured programs, and trimtab itself.
    """
    from trimtab.workflow.archive.artifact import write_artifact
    from trimtab.workflow.archive.manifest import read_manifest
    from trimtab.workflow.archive.verify import differences
    from trimtab.workflow.bundle import LOCAL_CONFIG
    from trimtab.workflow.layout import Layout
    from trimtab.workflow.sources import load_config

    config_file = configfile or LOCAL_CONFIG
    manifest_file = Layout(Path()).manifest
    if not config_file.exists() or not manifest_file.exists():
        raise InputError(
            f"packing needs {config_file} and {manifest_file}; run `trimtab run` in a study's folder first"
        )
    manifest = read_manifest(manifest_file)
    config, _ = load_config([config_file], {})
    if difference := next(iter(differences(manifest, config)), None):
        raise InputError(f"the results are not up to date ({difference}); `trimtab verify` lists all that differs")
    packed = write_artifact(manifest, config, config_file, max_input_mb * 1e6, anonymous, out)
    print("Packed, beside trimtab itself:", *packed.files, sep="\n  ")
    if anonymous:
        replaced = ", ".join(f"{name} by {alias}" for name, alias in packed.aliases.items())
        print(f"Replaced home paths by ~{', and ' if replaced else ''}{replaced}.")
    print(f"Wrote {out}, {out.stat().st_size / 1e6:,.1f} MB. Its README has the lines to regenerate and verify.")
    for name, why in packed.left_out.items():
        print(f"Not packed, since {why}: {name}", file=sys.stderr)


@app.command()
def clean(
    configfile: ConfigFile = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would be removed.")] = False,
) -> None:
    """Remove the results that the config no longer asks for. Raw measurements and your own files stay."""
    from trimtab.storage.folders import remove_files
    from trimtab.workflow.bundle import LOCAL_CONFIG
    from trimtab.workflow.freshness.leftovers import cleanup_of, left_over
    from trimtab.workflow.graph import jobs_of
    from trimtab.workflow.launch import run_lock
    from trimtab.workflow.layout import Layout
    from trimtab.workflow.sources import load_config

    if configfile is None and not LOCAL_CONFIG.exists():
        raise InputError(f"there is no {LOCAL_CONFIG} here to say which results to keep; name one with --configfile")
    config, base = load_config([configfile] if configfile else [], {})
    layout = Layout(base)
    with run_lock():
        outputs = left_over(layout, jobs_of(config, layout))
        for output in outputs:
            to_delete, kept = cleanup_of(output, layout)
            if not dry_run:
                remove_files(to_delete, layout.results)
            print(f"{'Would remove' if dry_run else 'Removed'} {output}")
            for file in kept:
                print(f"  but not {file}, which someone added or edited")
    if not outputs:
        print("Nothing is left over.")
