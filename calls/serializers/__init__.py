from calls.serializers.inputs import *  # noqa: F403
from calls.serializers.replies import *  # noqa: F403
