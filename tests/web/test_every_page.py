"""Each page of the URL configuration, in Chromium. A new page fails here until it is listed with its roles."""

from functools import partial

import pytest

from tests.rig.programs import NODE_PROJECT, node
from tests.web.examples import fill

EVERY_ROLE = {"approver", "auditor", "admin"}
OVERSEERS = {"auditor", "admin"}
LOGGED_IN = EVERY_ROLE | {"bystander"}
# Who may open each page. For a form's target, which answers no GET, it is nobody.
ADMITTED = {
    **dict.fromkeys(("overview", "approvals", "approval", "runs", "run", "home"), EVERY_ROLE),
    **dict.fromkeys(("audit", "entry", "audit_checkpoint", "audit_export"), OVERSEERS),
    **dict.fromkeys(("agents", "agent", "tools", "tool", "versions", "version", "trial", "budgets"), OVERSEERS),
    **{f"evals:{name}": OVERSEERS for name in ("history", "panel", "compare", "result", "mutants", "progress")},
    **dict.fromkeys(("oauth_authorize", "oauth_consents"), LOGGED_IN),
    **dict.fromkeys(("oauth_resource", "oauth_server"), LOGGED_IN | {"stranger"}),
    **{f"oauth_{name}": set() for name in ("register", "token", "revoke")},
    "suggestions": OVERSEERS,
    **{f"activity:{name}": OVERSEERS for name in ("day", "tool_uses", "rule_uses", "scopes", "requests")},
    **dict.fromkeys(("version_whole", "version_file"), OVERSEERS),
    **dict.fromkeys(("allowances", "allowance"), EVERY_ROLE),
    "connections": EVERY_ROLE,
    # The demo has no server to connect. tests/web/test_connections.py opens these.
    **{name: set() for name in ("connection", "connection_made")},
    **{name: set() for name in ("own_keys", "revoke_own_key")},
    "edit": {"approver"},
    "rollback": {"approver"},
    "end": {"approver", "admin"},
    **dict.fromkeys(("password_change", "password_change_done"), LOGGED_IN),
    **dict.fromkeys(("login", "account_login"), LOGGED_IN | {"stranger"}),
    **dict.fromkeys(("mfa_index", "account_reauthenticate"), LOGGED_IN),
    # Steps of logging in or enrolling, which lead elsewhere for anyone who is not at that step.
    **{name: set() for name in ("sso", "sso_callback", "mfa_authenticate", "mfa_activate_totp", "mfa_deactivate_totp")},
    **{f"mfa_{verb}_recovery_codes": set() for verb in ("view", "generate")},
    **{name: set() for name in ("settle", "logout", "pause", "accept", "audit_verify", "evals:start", "evals:save")},
}
SERIOUS = """async (options) => (await axe.run({ resultTypes: ["violations"], ...options })).violations
    .filter((found) => ["serious", "critical"].includes(found.impact))
    .map((found) => `${found.id}: ${found.nodes[0].html}`)"""


def barriers_on(page):
    """All rules in light, then those of colour in dark."""
    page.evaluate(f"() => {{ {(NODE_PROJECT / 'node_modules/axe-core/axe.min.js').read_text()} }}")
    barriers = page.evaluate(SERIOUS, {})
    page.emulate_media(color_scheme="dark")
    barriers += page.evaluate(SERIOUS, {"runOnly": ["color-contrast"]})
    page.emulate_media(color_scheme="light")
    return barriers


@pytest.mark.timeout(300)
@pytest.mark.slow
def test_each_page_admits_its_roles_with_no_error_and_no_serious_barrier(site, open_page):
    node()
    people, paths = fill(site)
    admitted, faults, examined = {name: set() for name in paths}, [], set()
    for role, user in people.items():
        page = open_page(user, "/login/", viewport={"width": 390, "height": 900})
        page.on("response", partial(_note_missing_part, faults=faults))
        for name, path in paths.items():
            answer = page.request.get(path, max_redirects=0)
            assert answer.status in (200, 302, 403, 405), (role, path)
            # A refusal is the same page wherever it is met.
            shown = name if answer.status == 200 else "refusal" if role in EVERY_ROLE else "no role"
            if answer.status == 200:
                admitted[name].add(role)
            elif answer.status != 403 or shown in examined:
                continue
            if not answer.text().lstrip().startswith("<!doctype html>"):
                continue
            page.goto(path)
            if page.evaluate("document.documentElement.scrollWidth > innerWidth"):
                faults.append(f"{role} {path} scrolls sideways.")
            # axe takes most of the time, so it sees each page once, in the first role that may open it.
            if shown not in examined:
                faults += [f"{role} {path}: {barrier}" for barrier in barriers_on(page)]
                examined.add(shown)
        page.context.close()
    assert (faults, admitted) == ([], ADMITTED)


def _note_missing_part(answer, faults):
    if answer.status >= 400 and not answer.request.is_navigation_request():
        faults.append(f"{answer.url} answered {answer.status}.")
