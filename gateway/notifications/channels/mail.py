"""Email: one plain-text message to each person."""

import smtplib
import ssl
from contextlib import suppress
from email.utils import parseaddr
from urllib.parse import urlsplit

from django.conf import settings
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.core.mail import EmailMessage
from django.core.mail.backends.smtp import EmailBackend
from django.core.validators import validate_email

from gateway.notifications.audience import Audience
from gateway.notifications.channels import channel
from gateway.notifications.channels.channel import Undelivered
from gateway.notifications.matters import Matter
from gateway.notifications.wording import Message


class Mail:
    name = "email"

    def recipients(self, matter: Matter, audience: Audience) -> list[str]:
        return [user.username for user in audience.people(matter) if user.email]

    def send(self, message: Message, recipient: str) -> None:
        host = urlsplit(settings.GOVSITE_PUBLIC_URL).hostname or ""
        sender = settings.GOVSITE_EMAIL_FROM or f"Govsite <govsite@{host if '.' in host else 'localhost'}>"
        headers = {
            # The same at each try, so that a mailbox can discard a second copy.
            "Message-ID": f"<{message.label}@{parseaddr(sender)[1].rpartition('@')[2].encode('idna').decode()}>",
            "Auto-Submitted": "auto-generated",
        }
        mail = EmailMessage(message.title, message.text(), sender, [_address_of(recipient)], headers=headers)
        backend = EmailBackend(**settings.GOVSITE_EMAIL["options"], timeout=channel.TIMEOUT_SECONDS)
        try:
            backend.open()
            backend.send_messages([mail])
        except smtplib.SMTPRecipientsRefused as error:
            [(code, _)] = error.recipients.values()
            raise Undelivered(f"The mail server refused this person's address ({code}).", final=code >= 500) from None
        except smtplib.SMTPAuthenticationError:
            raise Undelivered("The mail server refused the user and password in GOVSITE_EMAIL_URL.") from None
        except smtplib.SMTPNotSupportedError:
            raise Undelivered("The mail server lacks the STARTTLS or login that GOVSITE_EMAIL_URL asks for.") from None
        except smtplib.SMTPResponseException as error:
            final = isinstance(error, smtplib.SMTPDataError) and error.smtp_code >= 500
            raise Undelivered(f"The mail server answered {error.smtp_code}.", final=final) from None
        except ssl.SSLCertVerificationError:
            raise Undelivered("The mail server's certificate is not trusted. SSL_CERT_FILE can name its CA.") from None
        except OSError as error:
            raise Undelivered(f"The server in GOVSITE_EMAIL_URL cannot be reached: {type(error).__name__}.") from None
        finally:
            # A message that was taken is not sent again because the goodbye failed.
            with suppress(OSError):
                backend.close()


def _address_of(username: str) -> str:
    address = User.objects.filter(username=username).values_list("email", flat=True).first() or ""
    try:
        validate_email(address)
    except ValidationError:
        raise Undelivered("This person has no valid email address. Set one in the admin.", final=True) from None
    return address
