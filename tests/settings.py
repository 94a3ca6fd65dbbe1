from trunkline_site.settings import *  # noqa: F403
