"""The routes that need more than `OperationView` gives."""

from django.http import HttpResponse
from django.utils.http import content_disposition_header
from rest_framework.request import Request

from trunkline_core.views import OperationView


class DownloadView(OperationView):
    def get(self, request: Request, **path_values: str) -> HttpResponse:
        if self.must_ask():
            return self.only_the_forms()
        file = self.run(self.operations["GET"])
        return as_download(file["name"], file["content"])


def as_download(name: str, content: bytes) -> HttpResponse:
    """Never as a page, whatever the file holds or is called."""
    headers = {
        "Content-Disposition": content_disposition_header(True, "".join(filter(str.isprintable, name))),
        "Content-Security-Policy": "sandbox",
    }
    return HttpResponse(content, "application/octet-stream", headers=headers)
