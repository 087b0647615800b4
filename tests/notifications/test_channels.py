"""Email, the webhook and chat, each against a real server."""

import base64
import hashlib
import hmac
import io
import json
import logging
import sys

import pytest
from aiosmtpd.smtp import AuthResult
from django.core.management import CommandError
from django.utils import timezone

from gateway.models import Notification
from gateway.notifications import checks
from gateway.notifications.audience import Audience
from gateway.notifications.channels import channel
from gateway.notifications.channels.channel import Undelivered
from gateway.notifications.channels.configured import channels
from gateway.notifications.channels.webhook import sign
from gateway.notifications.matters import Matter, Topic
from gateway.notifications.sending import send_test
from gateway.notifications.wording import compose
from tests.notifications.office import ADDRESS, KEY, SECRET, read_settings
from tests.notifications.receivers import mail_server
from tests.rig.serving import free_port


def send(recipient="", agent="writer", tool="put"):
    matter = Matter(Topic.REQUESTED, "apr_1", agent, tools=(tool,))
    channels()[0].send(compose("msg_1", timezone.now(), [matter], Audience(None)), recipient)


def fault_of(recipient=""):
    with pytest.raises(Undelivered) as caught:
        send(recipient)
    return str(caught.value), caught.value.final


@pytest.mark.filterwarnings("ignore:Session.login_data is deprecated")
@pytest.mark.parametrize("scheme", ["smtp+starttls", "smtps"])
def test_email_logs_in_only_to_a_server_whose_certificate_is_trusted(office, tls, scheme, monkeypatch):
    logins = []

    def authenticator(server, session, envelope, mechanism, login):
        logins.append(login.password)
        return AuthResult(success=login.password == b"p@ss/word", handled=False)

    options = {"ssl_context": tls, "auth_require_tls": False} if scheme == "smtps" else {"tls_context": tls}
    office.person("ada")
    with mail_server(authenticator=authenticator, **options) as mailbox:
        office.configure(EMAIL_URL=f"{scheme}://me:p%40ss%2Fword@127.0.0.1:{mailbox.port}")
        assert "certificate is not trusted" in fault_of("ada")[0] and logins == []
        monkeypatch.setenv("SSL_CERT_FILE", tls.certificate)
        send("ada")
        office.configure(EMAIL_URL=f"{scheme}://me:wrong@127.0.0.1:{mailbox.port}")
        assert fault_of("ada") == ("The mail server refused the user and password in GOVSITE_EMAIL_URL.", False)
    assert mailbox.take() == [("ada", "Govsite: writer asks to use put")]


def test_email_says_what_went_wrong_and_never_falls_back_to_plain_text(site, office, mailbox):
    office.person("ada"), site.user("no-address")
    office.configure(EMAIL_URL=mailbox.url)
    for code, final in ((450, False), (550, True)):
        mailbox.refusals["ada@example.com"] = f"{code} MARKER"
        assert fault_of("ada") == (f"The mail server refused this person's address ({code}).", final)
    assert "no valid email address" in fault_of("no-address")[0]
    office.configure(EMAIL_URL=f"smtp+starttls://127.0.0.1:{mailbox.port}")
    assert "lacks the STARTTLS" in fault_of("ada")[0]
    office.configure(EMAIL_URL=f"smtp://127.0.0.1:{free_port()}")
    assert "cannot be reached: ConnectionRefusedError" in fault_of("ada")[0]
    assert mailbox.mails == []


def test_a_name_stays_text_in_an_emails_headers(office, mailbox):
    office.person("ada")
    office.configure(EMAIL_URL=mailbox.url, EMAIL_FROM="Gateway <gate@example.com>")
    send("ada", agent="zoë\r\nBcc: eve@example.com\u202e")
    [mail] = mailbox.mails
    assert mail["Subject"].lstrip() == r"Govsite: zoë\r\nBcc: eve@example.com\u202e asks to use put"
    assert (mail.recipients, mail["Bcc"], mail.get_content_type()) == (["ada@example.com"], None, "text/plain")
    assert (mail["From"], mail["Message-ID"]) == ("Gateway <gate@example.com>", "<msg_1@example.com>")


def test_the_signature_is_that_of_the_standard_webhooks_test_vector():
    key = base64.b64decode("MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw")
    signature = sign(key, "msg_p5jXN8AQM9LWM0D4loKWxJek", 1614265330, b'{"test": 2432232314}')
    assert signature == "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="


def test_the_webhook_is_signed_with_each_secret(office, web, settings):
    both = f"{SECRET} whsec_{base64.b64encode(KEY[::-1]).decode()}"
    settings.GOVSITE_WEBHOOK = read_settings(WEBHOOK_URL=f"http://{web.host}/", WEBHOOK_SECRET=both)["GOVSITE_WEBHOOK"]
    send(agent="zoë")
    [(_, headers, body)] = web.posts
    signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
    digests = [hmac.new(key, signed, hashlib.sha256).digest() for key in (KEY, KEY[::-1])]
    assert headers["webhook-signature"].split() == [f"v1,{base64.b64encode(each).decode()}" for each in digests]


def test_the_webhook_follows_no_redirect_and_waits_only_so_long(office, web, monkeypatch):
    office.configure(WEBHOOK_URL=f"http://{web.host}/hook")
    for web.status, final in ((307, False), (410, True)):
        assert fault_of() == (f"GOVSITE_WEBHOOK_URL answered HTTP {web.status}.", final)
    assert [post.path for post in web.posts] == ["/hook", "/hook"]
    office.configure(WEBHOOK_URL=f"http://127.0.0.1:{free_port()}/SECRET-PATH")
    assert fault_of() == ("GOVSITE_WEBHOOK_URL cannot be reached: ConnectError.", False)
    monkeypatch.setattr(channel, "TIMEOUT_SECONDS", 0.1)
    office.configure(WEBHOOK_URL=f"http://{web.host}/hang")
    assert "did not answer" in fault_of()[0]


@pytest.mark.parametrize(
    ("url", "link"),
    [
        ("mmost://{}/token", f"{ADDRESS}/approvals/apr_1/"),
        ("rocket://hook/token@{}/#room?mode=webhook", f"[Open in Govsite]({ADDRESS}/approvals/apr_1/)"),
    ],
    ids=["Mattermost", "Rocket.Chat"],
)
def test_in_chat_names_are_not_markup_and_the_link_is_whole(office, web, url, link):
    office.configure(CHAT_URL=url.format(web.host))
    send(agent="__all__", tool="www.example.org")
    [post] = web.posts
    assert post.json["text"].splitlines()[-2:] == ["`__all__` asks to use `www.example.org`.", link]
    assert post.body.count(b"://") == 1


def test_a_chat_that_fails_shows_its_url_nowhere(office, web, caplog, capfd, monkeypatch):
    web.status, logged = 500, io.StringIO()
    monkeypatch.setattr(logging.root, "handlers", [logging.StreamHandler(logged)])
    for url, why in ((f"json://{web.host}/SECRET-PATH", "did not take"), ("nothing://SECRET-PATH", "is not one URL")):
        office.configure(CHAT_URL=url)
        with caplog.at_level("DEBUG"):
            assert send_test(channels()[0], "").startswith(f"GOVSITE_CHAT_URL {why}")
    assert "SECRET-PATH" not in f"{logged.getvalue()} {capfd.readouterr()} {list(Notification.objects.values())}"
    assert "notifications.E002" in [found.id for found in checks.channels_are_sound()]


def test_chat_without_apprise_says_what_to_install(office, web, monkeypatch):
    monkeypatch.setitem(sys.modules, "apprise", None)
    office.configure(CHAT_URL=f"json://{web.host}/")
    assert "`chat` extra" in fault_of()[0]
    assert [found.id for found in checks.chat_is_installed()] == ["notifications.E001"]


def test_the_test_command_tries_every_channel_and_fails_if_one_does(site, office, mailbox, web):
    with pytest.raises(CommandError, match="No channel is set"):
        site.command("notifications", "test")
    office.person("root", admin=True), office.person("ada")
    office.configure(EMAIL_URL=mailbox.url, WEBHOOK_URL=f"http://{web.host}/")
    assert site.command("notifications", "test") == "email to root: sent\nwebhook: sent\n"
    web.status = 500
    with pytest.raises(CommandError) as caught:
        site.command("notifications", "test", "--user", "ada")
    assert caught.value.returncode == 1
    listed = json.loads(site.command("notifications", "list", "--json"))
    assert [(row["to"], row["state"]) for row in listed] == [
        ("", "failed"),
        ("ada", "sent"),
        ("", "sent"),
        ("root", "sent"),
    ]
