"""These tests take the release build from beside the binary, and do what its users would."""

import contextlib
import uuid
from pathlib import Path

import pytest

from ship.tools import BUILD, Release, output_of
from support.fairlead import ROOT
from support.waiting import wait_until
from tests.lab import objects
from tests.lab.control import Api


@pytest.fixture(scope="session")
def image(tmp_path_factory) -> Path:
    archive = tmp_path_factory.mktemp("image") / "image.tar"
    output_of(ROOT / "scripts/image.sh", BUILD, archive)
    return archive


@pytest.fixture
def api(lab, image):
    """Also moves the test into the lab's network, and gives the node our image."""
    lab.import_image(image)
    with lab.network(), contextlib.closing(Api(lab)) as api:
        yield api


@pytest.fixture
def new_namespace(api):
    def new_namespace(level):
        metadata = {"labels": {"pod-security.kubernetes.io/enforce": level}}
        name = api.create(objects.make("Namespace", "", f"ship-{uuid.uuid4().hex[:8]}", metadata))["metadata"]["name"]
        wait_until(lambda: api.items("ServiceAccount", name) and api.items("ConfigMap", name), "the namespace's own")
        return name

    return new_namespace


@pytest.fixture
def create(api):
    with contextlib.ExitStack() as stack:

        def create(*items):
            for item in items:
                api.create(item)
                stack.callback(api.delete, item)

        yield create


@pytest.fixture
def release(lab, api, new_namespace, tmp_path):
    """Not yet installed. Its namespace admits only restricted pods."""
    release = Release(lab, api, new_namespace("restricted"), tmp_path)
    yield release
    release.helm("uninstall", release.name, "--ignore-not-found")
