from django.urls import path

from evals.web import gate_runs, launching, mutants, saving

app_name = "evals"
urlpatterns = [
    path("", gate_runs.history, name="history"),
    path("panel/", gate_runs.panel, name="panel"),
    path("compare/", gate_runs.comparison, name="compare"),
    path("runs/<slug:eval_id>/", gate_runs.result, name="result"),
    path("mutants/", mutants.mutants, name="mutants"),
    path("start/", launching.start, name="start"),
    path("progress/", launching.progress, name="progress"),
    path("save/<slug:saved_id>/", saving.save, name="save"),
]
