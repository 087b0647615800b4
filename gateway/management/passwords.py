"""Reading a new password at the command line."""

import getpass
import sys

from gateway.identity import people
from gateway.management.base import Failure


def piped_password() -> str:
    longest = 4 * people.LONGEST_PASSWORD + 8
    try:
        password = sys.stdin.buffer.readline(longest).decode("utf-8-sig").rstrip("\r\n")
    except UnicodeDecodeError:
        raise Failure("The password on stdin is not UTF-8 text.") from None
    if not password:
        raise Failure("--password-stdin found no password on the first line of stdin.")
    return password


def typed_password() -> str:
    try:
        password, again = getpass.getpass("Password: "), getpass.getpass("Password again: ")
    except EOFError:
        raise Failure("No password was given, so nobody was added.") from None
    if password != again:
        raise Failure("The two passwords differ, so nobody was added. Try again.")
    return password
