"""The pods come from a fake API server, and are ports on loopback. test_in_cluster.py has real ones."""

import pytest

from jump.steps import Jump, Target, pod
from kube.conftest import api, kubeconfig  # noqa: F401
from support.ssh import generate_key


@pytest.fixture(scope="session")
def alice(tmp_path_factory):
    return generate_key(tmp_path_factory.mktemp("user") / "alice")


@pytest.fixture(scope="session")
def bob(tmp_path_factory):
    return generate_key(tmp_path_factory.mktemp("user") / "bob", "ecdsa")


@pytest.fixture
def keys(tmp_path, alice):
    folder = tmp_path / "keys"
    folder.mkdir()
    (folder / "alice").write_text(alice.line)
    return folder


@pytest.fixture
def jump_flags(keys, kubeconfig):  # noqa: F811
    _cluster, *flags = kubeconfig()
    return ["--keys", keys, *flags]


@pytest.fixture
def start_jump(jump_flags, cleanup, tmp_path):
    def start(*flags, env=None):
        selector = [] if env else ["--selector", "team=a"]
        return cleanup.enter_context(Jump([*jump_flags, *selector, *flags], tmp_path, cleanup, env=env))

    return start


@pytest.fixture
def target(api, cleanup):  # noqa: F811
    api.put("pods", pod())
    return Target(cleanup)


@pytest.fixture
def jump(target, start_jump):
    return start_jump()
