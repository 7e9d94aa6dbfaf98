from ingress.conftest import (  # noqa: F401
    backend,
    backend_protocol,
    client_protocol,
    connect,
    connect_tls,
    dial,
    other,
    site,
    start_backend,
)
from jump.conftest import alice, jump_flags, keys, start_jump  # noqa: F401
from kube.conftest import api, follow, kubeconfig  # noqa: F401
from tunnel.conftest import laptop, serve_target, target, token_file  # noqa: F401
