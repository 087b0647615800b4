from django.urls import path

from gateway.web.activity import days, requests, scopes, uses

app_name = "activity"
urlpatterns = [
    path("", days.day, name="day"),
    path("tools/", uses.tools, name="tool_uses"),
    path("rules/", uses.rules, name="rule_uses"),
    path("scopes/", scopes.scopes, name="scopes"),
    path("requests/", requests.requests, name="requests"),
]
