"""The config as the rules see it: their targets, inputs, params and resources."""

import hashlib
import json
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from trimtab.config.root import Config
from trimtab.errors import InputError
from trimtab.measure.settings import ANY_NODE
from trimtab.options import Download, slug
from trimtab.studies.frequency.options import FittedShare
from trimtab.workflow.bundle import LOCAL_CONFIG, PACKAGE, SNAKEFILE, STORE
from trimtab.workflow.sources import check_inputs, files_of, load_config, local_path, named_inputs

MACHINE_TOKENS = 1000
"""Locally a measurement takes all of them and any other job one, so nothing runs beside a measurement."""
TARGETS = {
    "cpi": ["cpi"],
    "clocks": ["clocks"],
    "replay": ["replay", "frequency", "alibaba-replay"],
    "imbalance": ["imbalance", "compare", "alibaba"],
}
OfWildcards = Callable[[Any], Any]


def code_digest(*parts: str) -> str:
    """A checksum of the library's folders, or of all but `report`. As a param, it reruns a rule after an edit."""
    files = [file for file in sorted(PACKAGE.rglob("*")) if file.suffix in (".py", ".html")]
    top = {file: file.relative_to(PACKAGE).parts[0] for file in files}
    chosen = [file for file in files if (top[file] in parts if parts else top[file] != "report")]
    return hashlib.sha256(b"".join(file.read_bytes() for file in chosen)).hexdigest()[:16]


def store_listing() -> str:
    """As a param, it makes a run that may not measure notice a record that has gone."""
    return hashlib.sha256(str(sorted(map(str, STORE.rglob("*.json")))).encode()).hexdigest()[:16]


def download_folder(files: list[Download]) -> str:
    key = hashlib.sha256(json.dumps([(file.name, file.sha256) for file in files]).encode()).hexdigest()[:16]
    return f"results/downloads/{key}"


class Plan:
    def __init__(self, workflow: Any, given: dict[str, Any]) -> None:
        self.workflow = workflow
        try:
            if Path(str(workflow.main_snakefile)).resolve() == SNAKEFILE:
                files = [Path(file) for file in workflow.overwrite_configfiles or []]
                self.config, self.base = load_config(files, workflow.config_settings.config)
            else:  # a module: the config is whatever the other workflow passed
                self.config, self.base = Config.checked(given, "the module's config"), Path.cwd()
            check_inputs(self.config, self.base)
        except InputError as error:
            print(f"trimtab: {error}", file=sys.stderr)
            raise SystemExit(error.exit_status) from None
        if workflow.is_main_process:
            self._announce()
        # Snakemake tells its targets only after the rules are read, which is too late to leave one out.
        self.may_measure = self.config.measure and "regenerate" not in sys.argv
        self.analysis_code, self.report_code = code_digest(), code_digest("report", "formats")
        self.reader_code = code_digest("formats")
        self.tools = [name for name in ("perf", "cc", "gcc", "clang", "valgrind") if shutil.which(name)]

    def _announce(self) -> None:
        if self.base != Path.cwd():
            print(f"There is no {LOCAL_CONFIG} in this folder, so this runs the example.", file=sys.stderr)
        for target, studies in TARGETS.items():
            if target in sys.argv and not self.chapters(*studies):
                print(f"The config lists no {target} study, so that target has nothing to do.", file=sys.stderr)

    def target(self, name: str) -> list[str]:
        return self.chapters(*TARGETS[name])

    def _name(self, study: str, wildcards: Any) -> str:
        names = {slug(name): name for name in getattr(self.config, study.removesuffix("-replay"))}
        if wildcards.name not in names:
            raise InputError(f"the config has no {study} study named {wildcards.name}")
        return names[wildcards.name]

    def entry(self, study: str, wildcards: Any) -> Any:
        return getattr(self.config, study)[self._name(study, wildcards)]

    def title(self, wildcards: Any) -> str:
        return json.dumps(self._name(wildcards.study, wildcards))

    def settings(self, study: str | None = None, *without: str) -> OfWildcards:
        """One study's settings as JSON, which is the rule's narrow param."""
        return lambda wildcards: self.entry(study or wildcards.study, wildcards).model_dump_json(
            exclude=set(without), exclude_defaults=True
        )

    def chapters(self, *studies: str) -> list[str]:
        return [
            f"results/figures/{study}/{slug(name)}"
            for study, name in self.config.results()
            if not studies or study in studies
        ]

    def results(self) -> list[str]:
        return [f"results/{study}/{slug(name)}" for study, name in self.config.results()]

    def paper_figures(self) -> list[str]:
        return [f"results/paper/{slug(name)}" for name in self.config.figures]

    def _located(self, source: str | list[Download]) -> tuple[str, list[str]]:
        if not isinstance(source, str):
            return download_folder(source), []
        path = local_path(self.base, source)
        return str(path), [str(file) for file in files_of(path) if file != path]

    def trace(self, study: str) -> OfWildcards:
        def inputs(wildcards: Any) -> dict[str, Any]:
            settings = self.entry(study, wildcards)
            trace, files = self._located(settings.trace)
            roster, share = getattr(settings, "roster", None), getattr(settings, "stall_share", None)
            other = (
                [self._located(roster)[0]]
                if roster
                else [f"results/cpi/{slug(share.cpi)}"]
                if isinstance(share, FittedShare)
                else []
            )
            return {"trace": trace, "files": files, "other": other}

        return inputs

    def downloads(self) -> dict[str, list[Download]]:
        return {
            download_folder(source): source for _, source in named_inputs(self.config) if not isinstance(source, str)
        }

    def download(self, wildcards: Any) -> str:
        return json.dumps([file.model_dump() for file in self.downloads()[f"results/downloads/{wildcards.key}"]])

    def _receipts(self, study: str, name: str) -> list[str]:
        settings = getattr(self.config, study)[name]
        nodes = [] if getattr(settings, "counts", None) else settings.nodes or [ANY_NODE]
        return [f"results/receipts/{study}/{slug(name)}/{slug(node)}.json" for node in nodes]

    def receipts(self) -> list[str]:
        return [
            path
            for study, name in self.config.results()
            if study in ("cpi", "clocks")
            for path in self._receipts(study, name)
        ]

    def records(self, study: str) -> OfWildcards:
        """A study's receipts, or the files that it reads in place of measuring."""

        def inputs(wildcards: Any) -> list[str]:
            files = [self._located(counts.source)[0] for counts in getattr(self.entry(study, wildcards), "counts", [])]
            return files or self._receipts(study, self._name(study, wildcards))

        return inputs

    def node_type(self, key: str) -> OfWildcards:
        def value(wildcards: Any) -> str | None:
            nodes = {slug(name): node for name, node in self.entry(wildcards.study, wildcards).nodes.items()}
            return getattr(nodes.get(wildcards.node), key, None)

        return value

    def compared(self, wildcards: Any) -> list[str]:
        return [f"results/imbalance/{slug(name)}" for name in self.entry("compare", wildcards)]

    def compared_names(self, wildcards: Any) -> str:
        return json.dumps(self.entry("compare", wildcards))

    def parts(self, kind: str) -> OfWildcards:
        folder = "results/parts/{0.name}/{1}-{2}"
        return lambda wildcards: [
            folder.format(wildcards, kind, at) for at in range(len(self.entry("alibaba", wildcards).parts))
        ]

    def converted(self, wildcards: Any) -> str:
        """Studies of one trace share its conversion."""
        return f"results/converted/{self._conversion_key(self.entry('alibaba', wildcards))}"

    def _conversion_key(self, settings: Any) -> str:
        return hashlib.sha256(settings.model_dump_json(include={"trace", "machine_memory_bytes"}).encode()).hexdigest()[
            :16
        ]

    def _to_convert(self, wildcards: Any) -> Any:
        return next(
            settings for settings in self.config.alibaba.values() if self._conversion_key(settings) == wildcards.key
        )

    def conversion_inputs(self, wildcards: Any) -> dict[str, Any]:
        return dict(zip(("trace", "files"), self._located(self._to_convert(wildcards).trace), strict=True))

    def conversion_settings(self, wildcards: Any) -> str:
        return self._to_convert(wildcards).model_dump_json(include={"trace", "machine_memory_bytes"})

    def figure_data(self, wildcards: Any) -> str:
        study, name = self.entry("figures", wildcards).data.split("/", 1)
        return f"results/{study}/{slug(name)}"

    def input_paths(self) -> list[str]:
        return list(dict.fromkeys(self._located(source)[0] for _, source in named_inputs(self.config)))

    def whole_config(self) -> str:
        return self.config.model_dump_json(exclude={"measure"}, exclude_defaults=True)
