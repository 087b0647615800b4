import pytest

from gateway.policy.written.specs import ServerSpec
from gateway.refusals import Refused
from gateway.setup.workspaces import project_folder, workspace_of
from gateway.upstreams.tools.catalog import Listing


@pytest.fixture(autouse=True)
def folders(tmp_path, monkeypatch, settings):
    for name in ("people/user/app", "code", "state/data"):
        (tmp_path / name).mkdir(parents=True)
    (tmp_path / "link").symlink_to(tmp_path / "people/user")
    monkeypatch.setenv("HOME", str(tmp_path / "people/user"))
    monkeypatch.chdir(tmp_path)
    settings.GOVSITE_HOME = tmp_path / "state/data"


@pytest.mark.parametrize(
    ("command", "cwd", "given", "found"),
    [
        ("server @/code", "@/people/user/app", ["/srv/app"], ["/srv/app"]),
        ("server @/code", "@/people/user/app", [], ["@/people/user/app"]),
        ("server --root=@/code @/people/user/app/", "@/people/user", [], ["@/code", "@/people/user/app"]),
        ("uv --directory @/code run server", "", [], []),
        ("server / /etc /usr/lib @/people @/people/user @/link @/state @/missing code", "", [], []),
    ],
)
def test_the_project_is_the_folder_given_or_the_cwd_or_an_argument(tmp_path, command, cwd, given, found):
    def full(text):
        return text.replace("@", str(tmp_path))

    spec = ServerSpec(command=[full(word) for word in command.split()], cwd=full(cwd))
    assert workspace_of(spec, Listing(), given).folders == tuple(map(full, found))


@pytest.mark.parametrize(
    ("command", "start"),
    [
        ("server", "/srv/app"),
        ("uv --directory /srv/code run server", "/srv/code"),
        ("/usr/bin/docker run -i box", ""),
        ("npx mcp-remote@1 https://box.example/mcp", ""),
    ],
)
def test_a_cwd_counts_as_the_shells_start_only_where_it_reaches_the_shell(command, start):
    assert workspace_of(ServerSpec(command=command.split(), cwd="/srv/app"), Listing()).start == start


@pytest.mark.parametrize("typed", ["/", "~", "~/..", "link", "state", "/srv/a\\b"])
def test_no_more_than_a_project_can_be_named(typed):
    with pytest.raises(Refused, match="Name the project's own folder"):
        project_folder(typed)


def test_a_folder_is_written_in_full(tmp_path):
    assert project_folder("~/app/") == project_folder("people/user/app") == str(tmp_path / "people/user/app")


@pytest.mark.parametrize(
    ("server", "description", "dialect"),
    [
        ({"command": ["uvx", "mcp-server-sqlite", "--db-path", "/srv/mysql/shop.db"]}, "", "sqlite"),
        ({"command": ["db"], "env": {"URI": "postgresql+psycopg://db.example/mysql"}}, "", "postgres"),
        ({"command": ["db", "--dsn=mysql://db.example/shop"]}, "For MySQL or PostgreSQL", "mysql"),
        ({"command": ["db"], "env": {"MYSQL_HOST": "db.example"}}, "", "mysql"),
        ({"url": "https://postgres.example/mcp"}, "", "postgres"),
        ({"command": ["db"]}, "For MySQL or PostgreSQL", ""),
        ({"command": ["db", "postgres://db.example/shop"]}, "Query DuckDB", ""),
        ({"command": ["db"]}, "Run any SQL", ""),
    ],
)
def test_the_dialect_is_known_only_if_all_signs_agree(server, description, dialect):
    assert workspace_of(ServerSpec(**server), Listing([{"description": description}])).dialect == dialect
