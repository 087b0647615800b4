from django.contrib.auth import views as auth
from django.urls import path, re_path

from gateway.web import approvals, audit, editing, interventions, overview, runs

urlpatterns = [
    path("", overview.overview, name="overview"),
    path("approvals/", approvals.inbox, name="approvals"),
    re_path(r"^approvals/(?P<approval_id>[\w-]+)/$", approvals.review, name="approval"),
    path("approvals/<slug:approval_id>/edit/<slug:action_id>/", editing.edit, name="edit"),
    path("runs/", runs.runs, name="runs"),
    path("runs/<slug:run_id>/", runs.run, name="run"),
    path("runs/<slug:run_id>/end/", interventions.end, name="end"),
    path("runs/<slug:run_id>/rollback/", interventions.roll_back, name="rollback"),
    path("runs/<slug:run_id>/actions/<slug:action_id>/", interventions.settle, name="settle"),
    path("audit/", audit.log, name="audit"),
    path("audit/<int:seq>/", audit.entry, name="entry"),
    path("login/", auth.LoginView.as_view(), name="login"),
    path("logout/", auth.LogoutView.as_view(), name="logout"),
    path("password/", auth.PasswordChangeView.as_view(template_name="pages/password.html"), name="password_change"),
    path(
        "password/changed/",
        auth.PasswordChangeDoneView.as_view(template_name="pages/password_changed.html"),
        name="password_change_done",
    ),
]
