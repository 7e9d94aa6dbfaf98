"""The fixtures of the Ingress tests: `serve -f`, with the Services `app` and `other`."""

from ingress.conftest import *  # noqa: F403
from wire.conftest import background  # noqa: F401
