"""Packs a root folder as a one-layer docker-archive image.

usage: pack_image.py OUTPUT REFERENCE DIR [ENTRYPOINT [ARG...]]
"""

import hashlib
import io
import json
import platform
import sys
import tarfile
import tempfile


def add(archive, name, file):
    info = tarfile.TarInfo(name)
    info.size = file.seek(0, io.SEEK_END)
    file.seek(0)
    archive.addfile(info, file)


def add_json(archive, name, value):
    add(archive, name, io.BytesIO(json.dumps(value).encode()))


def main(output, reference, root, *entrypoint):
    with tempfile.TemporaryFile() as layer, tarfile.open(output, "w") as image:
        with tarfile.open(fileobj=layer, mode="w") as files:
            files.add(root + "/.", arcname=".")
        layer.seek(0)
        digest = hashlib.file_digest(layer, "sha256").hexdigest()
        add(image, "layer.tar", layer)
        add_json(
            image,
            "config.json",
            {
                "os": "linux",
                "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()],
                "config": {"Entrypoint": entrypoint, "Env": ["PATH=/bin:/usr/sbin:/usr/bin"]},
                "rootfs": {"type": "layers", "diff_ids": ["sha256:" + digest]},
            },
        )
        add_json(
            image,
            "manifest.json",
            [
                {"Config": "config.json", "RepoTags": [reference], "Layers": ["layer.tar"]},
            ],
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
