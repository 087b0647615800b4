"""The report as JUnit XML. It has a failure or an error exactly when the gate blocks."""

from collections.abc import Iterable
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from evals.reports import wording
from evals.reports.report import Report, SuiteReport
from gateway.policy.visible import visible

_OUTCOMES = {"failed": "failure", "survived": "failure", "error": "error"}
_COUNTED = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def junit(report: Report) -> bytes:
    root = Element("testsuites", name="govsite evals", time=str(report.seconds))
    for suite in report.suites:
        _add_cases(SubElement(root, "testsuite", name=suite.name, file=suite.file), suite)
    for kind in report.scores.mutants:
        _add_mutants(SubElement(root, "testsuite", name=f"{kind} mutants"), report, kind)
    if report.only:
        rest = _test(SubElement(root, "testsuite", name="other mutants"), "every kind of mutant is run")
        _outcome(rest, "skipped", wording.partial(report), ())
    audit = _test(SubElement(root, "testsuite", name="forbidden paths"), "no agent can use a forbidden scope")
    if report.open_paths:
        _outcome(audit, "failure", "OPEN", (path.text for path in report.open_paths))
    for element in (root, *root):
        element.attrib |= {name: str(sum(1 for _ in element.iter(tag))) for name, tag in _COUNTED.items()}
    # XML 1.0 has no way to write most control characters, not even as references.
    for element in root.iter():
        element.attrib = {name: visible(value) for name, value in element.attrib.items()}
        element.text = element.text and visible(element.text, keep="\n")
    indent(root)
    document: bytes = tostring(root, encoding="utf-8", xml_declaration=True)
    return document + b"\n"


def _add_cases(parent: Element, suite: SuiteReport) -> None:
    for case in suite.cases:
        test = _test(parent, case.name, file=suite.file, line=str(case.line), time=str(case.seconds))
        if faults := wording.faults_of(case):
            _outcome(test, _OUTCOMES[case.status], faults[0].partition("\n")[0], faults)
    if suite.quality is not None:
        test = _test(parent, "quality meets its threshold", file=suite.file)
        if suite.below_threshold:
            _outcome(test, "failure", wording.quality_of(suite), wording.quality_misses(suite))


def _add_mutants(parent: Element, report: Report, kind: str) -> None:
    for mutant in (each for each in report.mutants if each.kind == kind):
        where = {"file": report.policy.file, "line": str(mutant.line)} if mutant.line else {}
        test = _test(parent, mutant.id, **where)
        if mutant.status != "killed":
            details = filter(None, (wording.place_of(mutant, report), mutant.detail, mutant.offered_case))
            tag = _OUTCOMES[mutant.status] if mutant.blocks else "skipped"
            _outcome(test, tag, f"{mutant.status}: {mutant.description}", details)


def _test(parent: Element, name: str, **attributes: str) -> Element:
    return SubElement(parent, "testcase", {"classname": parent.attrib["name"], "name": name, **attributes})


def _outcome(test: Element, tag: str, message: str, details: Iterable[str]) -> None:
    SubElement(test, tag, message=message).text = "\n".join(details)
