"""uvicorn's worker processes, made to give up the port as they stop. Each imports this before Django is set up."""

import os
from contextlib import suppress
from pathlib import Path

import uvicorn
from uvicorn.supervisors import Multiprocess


class Config(uvicorn.Config):
    def load(self) -> None:
        """A worker is handed the listening socket as inheritable, and uvloop closes nothing for a child.

        So each stdio server would hold the port, and could accept agents' connections.
        """
        for path in Path("/dev/fd").glob("*"):
            if (descriptor := int(path.name)) > 2:
                # The listing's own is closed by now.
                with suppress(OSError):
                    os.set_inheritable(descriptor, False)
        super().load()


class Workers(Multiprocess):
    def terminate_all(self) -> None:
        """While this process holds the socket, a connection that no worker will take hangs and is not refused."""
        super().terminate_all()
        for listener in self.sockets:
            listener.close()
