from typing import Any

from asgiref.sync import async_to_sync
from django.http import HttpResponse

from mcp_bridge.endpoint import answer
from trunkline_core.browsable import CompactJSONRenderer
from trunkline_core.views import ApiView


class McpView(ApiView):
    has_consumer = True
    renderer_classes = (CompactJSONRenderer,)

    def post(self, request: Any, *args: Any, **kwargs: Any) -> Any:
        reply = async_to_sync(answer)(self.incoming)
        return HttpResponse(reply.body, status=reply.status, headers=reply.headers)

    http_method_not_allowed = options = post  # the endpoint refuses them
