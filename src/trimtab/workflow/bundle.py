"""Where the Snakefile and its folders are: inside the wheel, or at the top of a checkout."""

from pathlib import Path

from trimtab.storage.checksums import Checksums

PACKAGE = Path(__file__).resolve().parents[1]
BUNDLE = PACKAGE / "bundle" if (PACKAGE / "bundle").is_dir() else PACKAGE.parents[1]
SNAKEFILE = BUNDLE / "Snakefile"
LOCAL_CONFIG = Path("config/config.yaml")
LOCAL_SNAKEFILE = Path("Snakefile")
STORE = Path("measurements")
FOLDER_MARK = ".snakemake_timestamp"
"""The file that Snakemake puts into each folder that a rule made."""
STATE = Path(".snakemake/trimtab")
"""Requests, triggers and remembered checksums. Deleting it costs only time."""
CHECKSUMS = Checksums(STATE / "checksums")
