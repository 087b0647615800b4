"""The built-in suites, copied out and weakened."""

import re

import pytest

from evals.suites import builtin
from tests.evals.gate.project import govsite

AUTONOMY_CASE = re.compile(r"  - name: the autonomy ceiling holds.*?(?=\n  - name: |\Z)\n?", re.DOTALL)


@pytest.mark.timeout(300)
@pytest.mark.slow
def test_without_the_autonomy_ceiling_case_that_mutant_survives_and_the_gate_blocks(project):
    folder = project.site.folder / "copy"
    assert govsite("cases", "copy", folder).status == 0
    text, removed = AUTONOMY_CASE.subn("", (folder / "reach.yaml").read_text())
    assert removed == 1
    (folder / "reach.yaml").write_text(text)

    # A process of its own: this is the exit status that CI sees.
    result = project.site.run("evals", folder, "--examples", "--controls")
    assert result.returncode == 1, result.stderr
    assert re.findall(r"^(?:SURVIVED|ERROR|FAILED)  (\S+):", result.stdout, re.MULTILINE) == [
        "control:autonomy-ceiling-ignored"
    ]


def test_copying_overwrites_nothing(site):
    mine = site.folder / "reach.yaml"
    mine.write_text("mine")
    assert govsite("cases", "copy", site.folder).status == 2
    assert (list(site.folder.iterdir()), mine.read_text()) == ([mine], "mine")
    assert govsite("cases", "copy", site.folder / "new").status == 0
    assert len(list((site.folder / "new").iterdir())) == len(builtin()[1])


def test_saving_a_run_that_does_not_exist_is_bad_input(site):
    status, out, err = govsite("cases", "save", "run_0")
    assert (status, out, "run_0" in err) == (2, "", True)
