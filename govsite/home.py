"""The data folder, and the secrets that are generated in it."""

import base64
import os
import tempfile
from contextlib import suppress
from pathlib import Path

import platformdirs

DATABASE_FILE = "govsite.sqlite3"
_DEMO_MARK = "demo-folder"


def home() -> Path:
    return Path(os.environ.get("GOVSITE_HOME") or platformdirs.user_data_dir("govsite")).expanduser().absolute()


def prepare(folder: Path) -> Path:
    """Create the folder so that only its owner can enter it."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def demo_home() -> Path:
    """A folder of the demo's own: GOVSITE_HOME itself if that is new or the demo's, and never a real install."""
    folder = home() if os.environ.get("GOVSITE_HOME") else Path(platformdirs.user_data_dir("govsite-demo"))
    if (folder / "secrets").exists() and not (folder / _DEMO_MARK).exists():
        folder /= "demo"
    (prepare(folder) / _DEMO_MARK).touch()
    return folder


def secret(folder: Path, name: str) -> str:
    """32 random bytes in URL-safe base64, made on first use in a file that only the owner can read."""
    path = prepare(folder / "secrets") / name
    if not path.exists():
        # Linking a finished file means that processes which start together all read the same secret.
        with tempfile.NamedTemporaryFile(dir=path.parent) as draft, suppress(FileExistsError):
            draft.write(base64.urlsafe_b64encode(os.urandom(32)))
            draft.flush()
            os.fsync(draft.fileno())
            path.hardlink_to(draft.name)
    return path.read_text().strip()
