"""The README and the manual say what is so."""

import re

from tests.rig.programs import CHECKOUT

README = CHECKOUT / "README.md"
PAGES = sorted(CHECKOUT.glob("docs/*.md"))


def read(path):
    return path.read_text(encoding="utf-8")


def test_the_manual_names_exactly_the_variables_that_are_read():
    sources = [*CHECKOUT.glob("govsite/**/*.py"), *CHECKOUT.glob("gateway/**/*.py")]
    used = {name for path in sources for name in re.findall(r'environ[\w.]*\(\s*"(GOVSITE_\w+)"', read(path))}
    assert used == set(re.findall(r"^\| `(GOVSITE_(?!TEST_)\w+)`", "".join(map(read, PAGES)), re.MULTILINE))


def test_ci_runs_the_readmes_test_command():
    [command] = re.findall(r"^.*&&.*pytest.*$", read(README), re.MULTILINE)
    assert {f"step {part}" for part in command.split(" && ")} <= set(read(CHECKOUT / ".ci/run").splitlines())


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES if f"(docs/{page.name})" not in read(README)] == []


def test_every_link_between_pages_leads_somewhere():
    for page in (README, *PAGES):
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", read(page)):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name} links to {path}"
            headings = re.findall(r"^#+ (.*)", read(target), re.MULTILINE) if anchor else [""]
            anchors = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
            assert anchor in anchors, f"{page.name} links to {path}#{anchor}"
