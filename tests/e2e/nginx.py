"""The manual's nginx configuration, with only its paths, ports and host name changed."""

import os
import re
import socket
import ssl
import subprocess
from contextlib import contextmanager

from tests.rig.programs import CHECKOUT, output_of, program
from tests.rig.serving import eventually

# A browser takes any name under .localhost for loopback, and the gateway does not know it unless told.
HOST = "govsite.localhost"


def documented(changes):
    [config] = re.findall(r"```nginx\n(.*?)```", (CHECKOUT / "docs/deployment.md").read_text(), re.DOTALL)
    for old, new in changes.items():
        assert old in config
        config = config.replace(old, str(new))
    return config


@contextmanager
def nginx(folder, port, gateway):
    path = program("nginx", "/usr/sbin/nginx")
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", folder / "key.pem"]
    name = ["-subj", f"/CN={HOST}", "-addext", f"subjectAltName=DNS:{HOST},IP:127.0.0.1"]
    output_of(program("openssl"), "req", "-x509", *key, *name, "-out", folder / "fullchain.pem")
    server = documented(
        {
            "listen 443": f"listen 127.0.0.1:{port}",
            "govsite.example.com": HOST,
            "/etc/ssl/govsite": folder,
            "/var/log/nginx": folder,
            "http://127.0.0.1:8000": gateway,
        }
    )
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    scratch = "".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)
    # Root's workers would otherwise become a user who cannot enter the folder.
    user = "user root;" if os.geteuid() == 0 else ""
    config = folder / "nginx.conf"
    config.write_text(f"{user} daemon off; pid {folder}/pid; events {{}} http {{ access_log off; {scratch} {server} }}")
    with subprocess.Popen([path, "-e", "stderr", "-c", config]) as process:
        try:
            eventually(lambda: process.poll() is not None or listens(port))
            assert process.poll() is None
            yield ssl.create_default_context(cafile=folder / "fullchain.pem")
        finally:
            process.terminate()


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
