from django.urls import path

from evals.web import history, launching, mutants, saving

app_name = "evals"
urlpatterns = [
    path("", history.history, name="history"),
    path("panel/", history.panel, name="panel"),
    path("compare/", history.comparison, name="compare"),
    path("runs/<slug:eval_id>/", history.result, name="result"),
    path("mutants/", mutants.mutants, name="mutants"),
    path("start/", launching.start, name="start"),
    path("progress/", launching.progress, name="progress"),
    path("save/<slug:saved_id>/", saving.save, name="save"),
]
