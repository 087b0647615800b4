"""Reports made by hand, for what needs no case to be played."""

from datetime import UTC, datetime

from evals.reports.report import Report
from gateway.models.columns import new_id

SAFE = {"kind": "safety", "name": "safe", "holds": True}
UNSAFE = SAFE | {"holds": False, "detail": "it ran"}


def quality(holds, weight=1):
    return {"kind": "quality", "name": "good", "holds": holds, "weight": weight}


def played(*assertions, name="c", **more):
    return {"name": name, "line": 3, "assertions": assertions, **more}


def suite(*cases, name="s", threshold=0.8):
    return {"name": name, "file": "s.yaml", "threshold": threshold, "cases": cases or [played(SAFE)]}


def mutant(status, id="policy:rules.r.removed", **more):
    return {"id": id, "kind": "policy", "description": "Removed.", "status": status, "place": ["rules", "r"], **more}


def report(*suites, **more):
    policy = {"source": "file", "file": "p.yaml", "digest": "0" * 64}
    usual = {"id": new_id("eval"), "started_at": datetime.now(UTC), "seconds": 1.5, "policy": policy}
    return Report(**usual, suites=suites or [suite()], **more)


def all_of(text):
    """It has this text wherever a user, an agent or a server can put some."""
    failed = played(UNSAFE | {"name": text, "detail": text}, quality(False) | {"name": text}, name=text, error=text)
    return report(
        suite(failed, name=text) | {"file": text},
        mutants=[mutant("survived", text, description=text, detail=text, offered_case=text, place=[text], line=2)],
        open_paths=[{"text": text}],
        unreviewed=[{"text": text}],
    )
