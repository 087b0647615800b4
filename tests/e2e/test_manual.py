"""The README and the manual say what is so."""

import re
from pkgutil import resolve_name

import pytest

from tests.rig.programs import CHECKOUT

README = CHECKOUT / "README.md"
PAGES = sorted(CHECKOUT.glob("docs/*.md"))
DOCUMENTS = [README, CHECKOUT / "CONTRIBUTING.md", *PAGES]
PACKAGES = "gateway|evals|govsite|tests"
# Dotted like modules: attributes of spans, the ids of checks, a webhook's type, an entry point group, files and a host.
NO_MODULE = re.compile(
    r"govsite\.(agent|verdict|reason|rule|server|status|action|seq|[WE]\d+|notification|judges|env|example\.com)"
    r"|evals\.(md|xml|jsonl)"
)


def read(path):
    return path.read_text(encoding="utf-8")


def prose(path):
    return re.sub(r"```.*?```", "", read(path), flags=re.DOTALL)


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
    for page in DOCUMENTS:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name} links to {path}"
            headings = re.findall(r"^#+ (.*)", prose(target), re.MULTILINE) if anchor else [""]
            anchors = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
            assert anchor in anchors, f"{page.name} links to {path}#{anchor}"


@pytest.mark.parametrize("page", DOCUMENTS, ids=lambda page: page.name)
def test_every_path_and_python_name_that_a_page_mentions_exists(page):
    paths = re.findall(rf"[`\s]((?:{PACKAGES}|docs|static|templates|\.ci)/[\w./-]*[\w/])", read(page))
    # These two are keys of `_meta`.
    paths = set(paths) - {"govsite/decision", "govsite/deadline_s"}
    assert [path for path in paths if not (CHECKOUT / path).exists()] == []
    for name in re.findall(rf"(?<![\w./-])(?:{PACKAGES})(?:\.\w+)+", read(page)):
        if not NO_MODULE.fullmatch(name) and not re.fullmatch(r"gateway\.(view|change)_\w+", name):
            resolve_name(name)


def test_every_page_that_the_source_points_to_exists():
    sources = [path for package in PACKAGES.split("|") for path in (CHECKOUT / package).rglob("*.py")]
    pages = {page for path in sources for page in re.findall(r"(?<![\w/])docs/[\w-]+\.md", read(path))}
    assert pages - {f"docs/{page.name}" for page in PAGES} == set()
