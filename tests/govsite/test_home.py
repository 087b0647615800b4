from concurrent.futures import ThreadPoolExecutor

from govsite import home


def test_a_secret_is_made_once_and_only_its_owner_can_read_it(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(lambda _: home.secret(tmp_path, "one"), range(8)))) == 1
    assert [path.stat().st_mode & 0o777 for path in (tmp_path / "secrets").iterdir()] == [0o600]
    assert home.secret(tmp_path, "one") != home.secret(tmp_path, "other")


def test_by_default_the_demo_has_a_folder_apart_from_the_real_one(tmp_path, monkeypatch):
    monkeypatch.delenv("GOVSITE_HOME", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    assert home.demo_home().is_relative_to(tmp_path)
    assert not home.home().exists()


def test_the_demo_takes_a_new_folder_and_comes_back_to_it(tmp_path, monkeypatch):
    monkeypatch.setenv("GOVSITE_HOME", str(tmp_path / "new"))
    home.secret(home.demo_home(), "secret-key")
    assert home.demo_home() == tmp_path / "new"


def test_the_demo_never_takes_the_folder_of_a_real_install(tmp_path, monkeypatch):
    monkeypatch.setenv("GOVSITE_HOME", str(tmp_path))
    home.secret(tmp_path, "secret-key")
    assert home.demo_home() == home.demo_home() == tmp_path / "demo"
