"""Another library's private names may change in any release, so only gateway/private_names.py uses them."""

import ast
import inspect
import re
import time
import tomllib
from functools import cache
from importlib import import_module
from pathlib import Path
from unittest.mock import create_autospec

import anyio
import jwt
import pytest
from allauth.account.authentication import get_authentication_records
from allauth.core.context import request_context
from allauth.mfa.totp.forms import ActivateTOTPForm
from allauth.socialaccount.models import SocialApp
from allauth.socialaccount.providers.oauth2.client import OAuth2Error
from allauth.socialaccount.providers.openid_connect.views import OpenIDConnectOAuth2Adapter
from django.contrib.auth.models import User
from mcp import ClientSession
from mcp.shared.exceptions import ConnectionClosedError, MCPError
from mcp_types import CONNECTION_CLOSED, METHOD_NOT_FOUND
from mcp_types.version import LATEST_MODERN_VERSION
from requests import Session

from gateway import private_names

ROOT = Path(__file__).parents[1]
PACKAGES = ("gateway", "govsite", "evals")
HOME = Path(private_names.__file__)
# Public in spite of the underscore, by Django's manual and Python's.
DOCUMENTED = {"_meta", "_state", "_default_manager", "_base_manager", "_asdict", "_replace", "_fields", "_exit"}


@cache
def sources():
    paths = (path for package in PACKAGES for path in (ROOT / package).rglob("*.py") if path != HOME)
    return {".".join(path.relative_to(ROOT).with_suffix("").parts): ast.parse(path.read_bytes()) for path in paths}


def is_private(name):
    return name.startswith("_") and not name.endswith("__") and name != "_" and name not in DOCUMENTED


def is_self(node):
    return isinstance(node, ast.Name) and node.id in ("self", "cls")


def defined(tree):
    for node in ast.walk(tree):
        match node:
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name) | ast.Name(name, ast.Store()):
                yield name
            case ast.Attribute(owner, name, ast.Store()) if is_self(owner):
                yield name


def imported(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def reached(tree):
    for node in ast.walk(tree):
        match node:
            case ast.Attribute(_, name) | ast.keyword(str(name)):
                yield name
            case ast.Call(ast.Name("getattr" | "setattr" | "hasattr" | "delattr"), [_, ast.Constant(str(name)), *_]):
                yield name


def is_private_import(name):
    library, *parts = name.split(".")
    return library not in PACKAGES and any(is_private(part) or part == "internal" for part in (library, *parts))


def foreign(tree, trees):
    """Private imports, and private attributes that neither this module nor one that it imports defines."""
    imports, ours = list(imported(tree)), set(defined(tree))
    for module in {each for name in imports for each in (name, name.rpartition(".")[0])} & trees.keys():
        ours.update(defined(trees[module]))
    attributes = [name for name in reached(tree) if is_private(name) and name not in ours]
    return [*filter(is_private_import, imports), *attributes]


def inherited_privates(ours):
    """The private names of a class that a base from another library has too, whether by design or by accident."""
    theirs = set()
    for base in ours.__mro__:
        if base.__module__.split(".")[0] not in (*PACKAGES, __name__.split(".")[0], "builtins", "abc", "typing"):
            theirs |= members(base)
    return sorted(filter(is_private, theirs and theirs & members(ours)))


@cache
def members(owner):
    """Its methods, and the attributes that they set or use."""
    names = set()
    for name, value in vars(owner).items():
        function = getattr(value, "__func__", value)
        if inspect.isfunction(function) and function.__module__ == owner.__module__:
            names |= {name, *function.__code__.co_names} - function.__globals__.keys()
    return names


@pytest.mark.slow
def test_no_other_module_uses_a_private_name_of_another_library():
    assert {module: names for module, tree in sources().items() if (names := foreign(tree, sources()))} == {}


@pytest.mark.slow
def test_no_subclass_uses_or_overwrites_a_private_name_of_another_librarys_class():
    found = {}
    for name, tree in sources().items():
        # The benchmarks need a library that is not installed by default.
        if any(isinstance(node, ast.ClassDef) and node.bases for node in tree.body) and not any(
            each.startswith("agentdojo") for each in imported(tree)
        ):
            for _, each in inspect.getmembers(import_module(name.removesuffix(".__init__")), inspect.isclass):
                if each.__module__ == name.removesuffix(".__init__") and (names := inherited_privates(each)):
                    found[f"{name}.{each.__name__}"] = names
    assert found == {}


@pytest.mark.parametrize(
    "line",
    [
        "import mcp.client._probe",
        "from mcp.client._probe import negotiate_auto",
        "from mcp.client import _probe",
        "from allauth.mfa.totp.internal.auth import clear_totp_secret",
        "dispatcher._allocate_id()",
        "session._retry_connection = False",
        "getattr(site, '_registry')",
        "dispatcher.notify(method, params, _related_request_id=1)",
    ],
)
def test_each_way_of_using_one_is_noticed(line):
    assert len(foreign(ast.parse(line), {})) == 1


def test_overwriting_one_in_a_subclass_is_noticed():
    class Session(ClientSession):
        def __init__(self):
            self._dispatcher = self._ours = None

    assert inherited_privates(Session) == ["_dispatcher"]


def test_each_library_whose_private_names_are_used_has_an_upper_bound():
    required = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    bounded = {re.match(r"[\w-]+", line)[0] for line in required if "<" in line}
    libraries = {name.split(".")[0] for name in imported(ast.parse(HOME.read_bytes())) if is_private_import(name)}
    used = {{"allauth": "django-allauth"}.get(library, library) for library in libraries}
    assert used
    assert used <= bounded


@pytest.mark.parametrize(
    ("probe", "step"),
    [
        (
            {"supportedVersions": [LATEST_MODERN_VERSION], "capabilities": {}, "ttlMs": 0, "cacheScope": "private"},
            "adopt",
        ),
        ({}, "initialize"),
        (MCPError(METHOD_NOT_FOUND, "Method not found"), "initialize"),
    ],
)
def test_negotiation_probes_and_then_falls_back_to_the_handshake(probe, step):
    session = create_autospec(ClientSession, instance=True)
    session.send_discover.side_effect = [probe]
    anyio.run(private_names.negotiate_revision, session)
    assert [name for name, *_ in session.method_calls] == ["send_discover", step]


def test_negotiation_does_not_take_an_outage_for_an_old_server():
    session = create_autospec(ClientSession, instance=True)
    session.send_discover.side_effect = outage = ConnectionClosedError(CONNECTION_CLOSED, "HTTP request failed")
    outage.__cause__ = OSError()
    with pytest.raises(ConnectionClosedError):
        anyio.run(private_names.negotiate_revision, session)
    session.initialize.assert_not_called()


class Adapter(OpenIDConnectOAuth2Adapter):
    openid_config = {"issuer": "https://id.example", "jwks_uri": "", "userinfo_endpoint": "https://id.example/me"}


@pytest.mark.parametrize("flaw", [{"iss": "https://other.example"}, {"aud": "other"}, {"exp": 1}])
def test_an_id_token_is_decoded_only_if_it_is_current_and_for_this_client(flaw):
    adapter, app = Adapter(None, "sso"), SocialApp(client_id="govsite")
    adapter.did_fetch_access_token = True
    claims = {"iss": "https://id.example", "aud": "govsite", "exp": int(time.time()) + 600, "sub": "ada"}
    assert private_names.decode_id_token(adapter, app, jwt.encode(claims, "sample" * 8)) == claims
    with pytest.raises(OAuth2Error):
        private_names.decode_id_token(adapter, app, jwt.encode(claims | flaw, "sample" * 8))


def test_user_info_is_fetched_with_the_access_token(monkeypatch):
    monkeypatch.setattr(Session, "send", send := create_autospec(Session.send))
    assert private_names.fetch_user_info(Adapter(None, "sso"), "sample") is send.return_value.json.return_value
    request = send.call_args.args[1]
    assert (request.url, request.headers["Authorization"]) == ("https://id.example/me", "Bearer sample")


@pytest.fixture
def visit(rf):
    request = rf.get("/")
    request.session, request.user = {}, User(pk=1)
    with request_context(request):
        yield request


def test_an_offered_totp_secret_is_cleared_from_the_session(visit):
    assert ActivateTOTPForm(user=visit.user).secret in visit.session.values()
    private_names.clear_totp_secret(visit)
    assert visit.session == {}


def test_a_password_just_given_is_recorded(visit):
    private_names.reauthenticate_by_password(visit)
    assert [record["method"] for record in get_authentication_records(visit, visit.user)] == ["password"]
