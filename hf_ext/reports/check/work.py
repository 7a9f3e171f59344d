"""`check`: runs every check on a tokenizer and its model."""

from collections.abc import Callable, Collection

from hf_ext.reports.check import chat, stock, table, vocabulary
from hf_ext.reports.check.result import Checkup, Finding, NotApplicable
from hf_ext.reports.subject import Model, Subject, open_subject

CHECKS: dict[str, Callable[[Subject], list[Finding]]] = {
    "missing-bytes": vocabulary.missing_bytes,
    "unreachable-tokens": vocabulary.unreachable_tokens,
    "auto-tokenizer": stock.auto_tokenizer,
    "stock-class": stock.stock_class,
    "pad-is-eos": chat.pad_is_eos,
    "doubled-bos": chat.doubled_bos,
    "table-size": table.table_size,
    "assistant-mask": chat.assistant_mask,
}


def check(model: Model, skip: Collection[str] = (), *, revision: str | None = None) -> Checkup:
    """Faults, each with an example and a remedy: `check("HuggingFaceTB/SmolLM2-135M-Instruct")`.

    `skip` names checks to leave out, such as "pad-is-eos". `revision` is a branch, tag or commit on the Hub.
    """
    if unknown := [name for name in ([skip] if isinstance(skip, str) else skip) if name not in CHECKS]:
        raise ValueError(f"there is no check named {unknown[0]!r}; the checks are {', '.join(CHECKS)}")
    subject = open_subject(model, revision)
    findings, passed, skipped = [], [], {}
    for name, run in CHECKS.items():
        try:
            if name in skip:
                raise NotApplicable("as asked")
            found = run(subject)
        except NotApplicable as reason:
            skipped[name] = str(reason)
            continue
        findings += found
        if not found:
            passed.append(name)
    findings.sort(key=lambda finding: finding.severity != "error")
    errors = sum(finding.severity == "error" for finding in findings)
    return Checkup(subject.name, errors, len(findings) - errors, findings, passed, skipped)
