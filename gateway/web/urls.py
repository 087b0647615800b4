from django.contrib.auth import views as auth
from django.urls import include, path, re_path

from gateway.web.allowances import pages as allowances
from gateway.web.approvals import editing, lists
from gateway.web.approvals import pages as approvals
from gateway.web.audit import download, entry_page, evidence
from gateway.web.audit import pages as audit
from gateway.web.connections import pages as connections
from gateway.web.home import keys
from gateway.web.home import page as home
from gateway.web.overview import page as overview
from gateway.web.registry import agents, budgets, tools, trials, versions, whole_policy
from gateway.web.runs import interventions
from gateway.web.runs import pages as runs

urlpatterns = [
    path("", overview.overview, name="overview"),
    path("home/", home.home, name="home"),
    path("home/keys/", keys.make, name="own_keys"),
    path("home/keys/revoke/", keys.revoke, name="revoke_own_key"),
    path("approvals/", lists.inbox, name="approvals"),
    re_path(r"^approvals/(?P<approval_id>[\w-]+)/$", approvals.review, name="approval"),
    path("approvals/<slug:approval_id>/edit/<slug:action_id>/", editing.edit, name="edit"),
    path("allowances/", allowances.allowances, name="allowances"),
    path("allowances/<slug:allowance_id>/", allowances.allowance, name="allowance"),
    path("connections/", connections.connections, name="connections"),
    path("connections/oauth/callback/", connections.connection_made, name="connection_made"),
    path("connections/<str:server>/", connections.connection, name="connection"),
    path("runs/", runs.runs, name="runs"),
    path("runs/<slug:run_id>/", runs.run, name="run"),
    path("runs/<slug:run_id>/end/", interventions.end, name="end"),
    path("runs/<slug:run_id>/rollback/", interventions.roll_back, name="rollback"),
    path("runs/<slug:run_id>/actions/<slug:action_id>/", interventions.settle, name="settle"),
    path("pause/", agents.pause, name="pause"),
    path("agents/", agents.agents, name="agents"),
    path("agents/<str:name>/", agents.agent, name="agent"),
    path("tools/", tools.matrix, name="tools"),
    path("tools/<str:name>/", tools.tool, name="tool"),
    path("tools/<str:name>/accept/", tools.accept, name="accept"),
    path("policy/", versions.versions, name="versions"),
    path("policy/try/", trials.trial, name="trial"),
    path("policy/<int:number>/", versions.version, name="version"),
    path("policy/<int:number>/whole/", whole_policy.whole, name="version_whole"),
    path("policy/<int:number>/policy.yaml", whole_policy.download, name="version_file"),
    path("budgets/", budgets.budgets, name="budgets"),
    path("activity/", include("gateway.web.activity.urls")),
    path("audit/", audit.log, name="audit"),
    path("audit/verify/", evidence.verify, name="audit_verify"),
    path("audit/checkpoints/<int:size>/", evidence.checkpoint, name="audit_checkpoint"),
    re_path(r"^audit/export\.(?P<suffix>jsonl|csv)$", download.export, name="audit_export"),
    path("audit/<int:seq>/", entry_page.entry, name="entry"),
    path("logout/", auth.LogoutView.as_view(), name="logout"),
    path("password/", auth.PasswordChangeView.as_view(template_name="pages/password.html"), name="password_change"),
    path(
        "password/changed/",
        auth.PasswordChangeDoneView.as_view(template_name="pages/password_changed.html"),
        name="password_change_done",
    ),
]
