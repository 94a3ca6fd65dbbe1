"""Settings that turn the fast path off. With TRUNKLINE_TEST_DJANGO set, every server of the rig runs on them."""

from trunkline_site.settings import *  # noqa: F403

MIDDLEWARE = ["django.middleware.security.SecurityMiddleware"]
