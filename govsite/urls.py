from django.urls import include, path

from evals.web.suggestions import suggestions
from gateway.admin.site import site

urlpatterns = [
    path("admin/", site.urls),
    path("evals/", include("evals.web.urls")),
    path("policy/suggestions/", suggestions, name="suggestions"),
    path("", include("gateway.oauth.urls")),
    path("", include("gateway.signon.urls")),
    path("", include("gateway.web.urls")),
]
handler500 = "govsite.faults.server_error"
