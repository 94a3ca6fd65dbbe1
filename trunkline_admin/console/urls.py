"""The routes of the console's port. No agent's route is among them."""

from django.contrib.staticfiles.views import serve
from django.urls import path

from trunkline_admin.console import problems
from trunkline_admin.console.site import site

urlpatterns = [
    path("static/<path:path>", serve, {"insecure": True}),
    path("", site.urls),
]
handler400 = problems.bad_request
handler404 = problems.not_found
