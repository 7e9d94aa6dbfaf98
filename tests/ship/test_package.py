"""`cmake --install`, the Debian package and the image, away from the checkout."""

import hashlib
import io
import json
import os
import re
import tarfile
from pathlib import Path

import pytest

from ship.tools import BUILD, output_of, version
from support.fairlead import BINARY
from support.process import run

pytestmark = [pytest.mark.ship, pytest.mark.xdist_group("package")]


@pytest.fixture(scope="module")
def package(tmp_path_factory) -> Path:
    directory = tmp_path_factory.mktemp("package")
    output_of("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", directory)
    (path,) = directory.glob(f"fairlead_{version()}_*.deb")
    return path


@pytest.fixture(scope="module")
def usr(package) -> Path:
    output_of("dpkg-deb", "--extract", package, package.with_name("root"))
    return package.with_name("root") / "usr"


def assert_it_runs(*fairlead) -> None:
    assert output_of(*fairlead, "--version", cwd="/") == f"fairlead {version()}\n"
    assert len(re.findall("^ok ", output_of(*fairlead, "demo", "--once", "--listen=127.0.0.1:0", cwd="/"), re.M)) == 4
    # Only the jump host's own program opens the kubeconfig.
    jump = run([*fairlead, "jump", "--selector=a=b", "--keys=/etc/ssl", "--kubeconfig=/no-such-kubeconfig"], text=True)
    assert jump.returncode == 1 and "/no-such-kubeconfig" in jump.stderr, jump.stderr


def commands_in_help(*path) -> dict[tuple, set[str]]:
    """Each command from this one down, with its flags."""
    options, _, below = output_of(BINARY, *path, "--help").partition("Subcommands:")
    found = {path: set(re.findall(r"^  (?:-\w,)?(--[\w-]+)", options, re.M))}
    for name in re.findall(r"^  ([a-z-]+)", below, re.M):
        found |= commands_in_help(*path, name)
    return found


@pytest.fixture(scope="module")
def commands():
    found = commands_in_help()
    assert "--listen-tls" in found["serve",]
    return found


def test_cmake_installs_under_any_prefix(tmp_path):
    output_of("cmake", "--install", BUILD, "--prefix", tmp_path / "a prefix")
    assert_it_runs(tmp_path / "a prefix/bin/fairlead")


def test_the_packaged_program_runs(usr):
    assert_it_runs(usr / "bin/fairlead")


def test_the_package_depends_on_the_owner_of_each_library(package, usr):
    depends = {each.split()[0] for each in output_of("dpkg-deb", "--field", package, "Depends").split(",")}
    dynamic = output_of("readelf", "--dynamic", usr / "bin/fairlead", usr / "libexec/fairlead/fairlead-jump")
    libraries = set(re.findall(r"Shared library: \[(.+)\]", dynamic))
    owners = {output_of("dpkg-query", "--search", f"*/lib/*-linux-gnu/{name}").split(":")[0] for name in libraries}
    assert depends == owners | {"ca-certificates"}
    assert "RUNPATH" not in dynamic


def test_systemd_accepts_the_unit(usr, tmp_path):
    unit = (usr / "lib/systemd/system/fairlead.service").read_text()
    (tmp_path / "fairlead.service").write_text(unit.replace("ExecStart=", f"ExecStart={usr}/bin/"))
    result = run(["systemd-analyze", "verify", "--man=no", tmp_path / "fairlead.service"], text=True)
    assert (result.returncode, [line for line in result.stderr.splitlines() if "fairlead" in line]) == (0, [])
    assert set(re.findall(r"FAIRLEAD_\w+", unit)) <= set(re.findall(r"FAIRLEAD_\w+", output_of(BINARY, "serve", "-h")))


def test_the_man_page_has_each_command_with_its_flags(usr, commands):
    result = run(["man", "--warnings", "-M", usr / "share/man", "fairlead"], text=True, env={"MANWIDTH": "300"})
    assert (result.returncode, result.stderr) == (0, "")
    _, *parts = re.split(r"^   fairlead((?: [a-z-]+)+)\b.*$", result.stdout, flags=re.M)
    sections = {tuple(path.split()): text for path, text in zip(parts[::2], parts[1::2], strict=True)}
    shown = {
        path: set(re.findall(r"^ +(?:-\w, )?(--[\w-]+).*\(FAIRLEAD_", text, re.M)) for path, text in sections.items()
    }
    expected = {path: flags - {"--help"} for path, flags in commands.items() if path}
    for flag in ("--target", "--token-file"):  # in a gateway's pod, their variables would be the gateway's
        expected["doctor",].remove(flag)
        assert re.search(rf"^ +{flag} ", sections["doctor",], re.M)
    assert shown == expected


def test_bash_completes_commands_and_flags(usr, commands):
    def complete(*words):
        call = 'source "$0"; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)); _fairlead "$1" "${@: -1}" "${@: -2:1}"'
        script = usr / "share/bash-completion/completions/fairlead"
        return set(output_of("bash", "-c", call + '; echo "${COMPREPLY[@]}"', script, "fairlead", *words).split())

    for path, flags in commands.items():
        assert complete(*path, "--") == flags
        assert complete(*path, "") == {other[-1] for other in commands if other and other[:-1] == path}
    assert complete("serve", "--to", "check", "--listen-") == {"--listen-tls"}
    assert complete("serve", "--to", "-") == complete("serve", "--to", "=", "-") == set()


def test_the_image_is_small_whole_and_has_no_shell(image, tmp_path):
    with tarfile.open(image) as archive:

        def blob(descriptor) -> bytes:
            content = archive.extractfile("blobs/" + descriptor["digest"].replace(":", "/")).read()
            assert descriptor["digest"] == f"sha256:{hashlib.sha256(content).hexdigest()}"
            return content

        manifest = json.loads(blob(json.load(archive.extractfile("index.json"))["manifests"][0]))
        config = json.loads(blob(manifest["config"]))["config"]
        (layer,) = map(blob, manifest["layers"])
    with tarfile.open(fileobj=io.BytesIO(layer)) as files:
        assert sum(file.size for file in files) < 40_000_000
        programs = {file.name for file in files if file.isfile() and file.mode & 0o111 and ".so" not in file.name}
        files.extractall(tmp_path, filter="tar")
    assert programs == {"./usr/bin/fairlead", "./usr/libexec/fairlead/fairlead-jump"}
    assert (tmp_path / "etc/ssl/certs/ca-certificates.crt").read_text().count("BEGIN CERTIFICATE") > 100
    if os.geteuid() != 0:
        pytest.skip("running it needs root")
    (tmp_path / "proc").mkdir()
    tmp_path.chmod(0o755)
    enter = ["unshare", f"--mount-proc={tmp_path}/proc", "chroot", f"--userspec={config['User']}", tmp_path]
    assert_it_runs(*enter, *config["Entrypoint"])
