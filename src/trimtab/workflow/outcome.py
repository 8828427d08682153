"""What `trimtab run` says at its end."""

import sys
from collections.abc import Sequence
from pathlib import Path

from trimtab.report.page.entries import ChapterFile
from trimtab.support.names import visible
from trimtab.workflow.console.display import Display
from trimtab.workflow.console.messages import Message
from trimtab.workflow.plan import WorkflowPlan

MOST_FINDINGS = 12
MOST_REMARKS = 8
LOG_LINES = 25
FULL_LOG = "--full-log"


def tell_success(plan: WorkflowPlan, remarks: Sequence[Message], shows_findings: bool) -> None:
    texts = [remark.text for remark in remarks]
    if shows_findings and len(texts) > MOST_REMARKS:
        texts[MOST_REMARKS:] = [f"And {len(texts) - MOST_REMARKS} more remarks; {FULL_LOG} shows all."]
    for text in texts:
        print(text, file=sys.stderr)
    if shows_findings:
        _tell_findings(plan.chapters_asked_for())
    if not plan.layout.page.exists():
        return
    if plan.page_was_asked_for() and plan.is_up_to_date():
        print(f"The report is {plan.layout.page}.", file=sys.stderr)
    else:
        print("This run did not write the report; `trimtab run` with no target does.", file=sys.stderr)


def _tell_findings(folders: Sequence[Path]) -> None:
    for folder in folders[:MOST_FINDINGS]:
        chapter = ChapterFile.read(folder)
        print(visible(f"\n{chapter.heading}, {chapter.name}:\n  {chapter.findings[0]}"))
    if len(folders) > MOST_FINDINGS:
        print(f"\nThe page has {len(folders) - MOST_FINDINGS} more.")
    if folders:
        print(flush=True)


def tell_outdated(cause: Message, is_last: bool) -> None:
    change = cause.text.removesuffix("; run again")
    if is_last:
        print(f"trimtab: {change}. Inputs keep changing; run again when they are complete", file=sys.stderr)
    else:
        print(f"Running again: {change}.", file=sys.stderr, flush=True)


def tell_failure(causes: Sequence[Message], display: Display | None) -> None:
    for cause in causes:
        print(f"trimtab: {cause.text}", file=sys.stderr)
    if causes or display is None:
        return
    # No job knew why, so the end of a log or Snakemake's own error is the best that there is.
    logs = [Path(log) for log in display.failed_logs if Path(log).exists() and Path(log).stat().st_size]
    if logs:
        *earlier, last = logs[0].read_text(errors="replace").splitlines()[-LOG_LINES:]
        print(f"trimtab: {last}", f"{logs[0]} ends:", *earlier, last, sep="\n", file=sys.stderr)
    else:
        print(f"trimtab: {display.errors[0] if display.errors else 'the workflow failed'}", file=sys.stderr)
    print(f"Snakemake's log is in .snakemake/log; {FULL_LOG} shows it during a run.", file=sys.stderr)


def release_held_output(display: Display) -> None:
    sys.stderr.buffer.write(display.held_errors)
    sys.stdout.buffer.write(display.held_output)
    sys.stderr.flush()
    sys.stdout.flush()
