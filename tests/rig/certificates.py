"""A server's TLS context for 127.0.0.1. Its `certificate` is the file by which a client can trust it."""

import ssl

import pytest

from tests.rig.programs import output_of, program


@pytest.fixture(scope="session")
def tls(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", folder / "key.pem"]
    name = ["-subj", "/CN=sample", "-addext", "subjectAltName=IP:127.0.0.1"]
    output_of(program("openssl"), "req", "-x509", *key, *name, "-out", folder / "cert.pem")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "cert.pem", folder / "key.pem")
    context.certificate = str(folder / "cert.pem")
    return context
