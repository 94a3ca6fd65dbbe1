"""The ASGI app of the agents' port, for `runserver` and any other ASGI server. `serve` adds the fast path."""

import os

import django
from django.apps import apps

from trunkline_site.entry import chosen_settings

if not apps.ready:
    os.environ["DJANGO_SETTINGS_MODULE"] = chosen_settings()
    django.setup(set_prefix=False)

from trunkline_site.routing import router
from trunkline_site.server.request_limits import RequestLimits

application = RequestLimits(router(fast=False))
