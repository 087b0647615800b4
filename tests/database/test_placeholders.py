from django.db import connection


def test_a_percent_sign_stays_apart_from_a_placeholder(site):
    with connection.cursor() as cursor:
        cursor.execute("SELECT '%%s', %s, '100%%'", ["%s"])
        assert cursor.fetchone() == ("%s", "%s", "100%")
        cursor.execute("SELECT %s, %s", ["%s", "?"])
        assert cursor.fetchone() == ("%s", "?")
