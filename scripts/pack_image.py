"""Packs a root folder as a one-layer OCI archive, which `docker load` reads too. The same files give the same bytes."""

import argparse
import gzip
import hashlib
import io
import json
import platform
import tarfile
from pathlib import Path

OCI = "application/vnd.oci.image"
PLATFORM = {"os": "linux", "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]}


def digest(content: bytes) -> str:
    return "sha256:" + hashlib.sha256(content).hexdigest()


def blob_path(content: bytes) -> str:
    return "blobs/" + digest(content).replace(":", "/")


def descriptor(media_type: str, content: bytes) -> dict[str, object]:
    return {"mediaType": f"{OCI}.{media_type}", "digest": digest(content), "size": len(content)}


def encode(**fields: object) -> bytes:
    return json.dumps(fields).encode()


def layer_of(root: Path) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as layer:
        layer.add(root.resolve(), ".", filter=without_origin)
    return packed.getvalue()


def without_origin(info: tarfile.TarInfo) -> tarfile.TarInfo:
    info.uid = info.gid = info.mtime = 0
    info.uname = info.gname = ""
    return info


def image_files(reference: str, root: Path, settings: dict[str, object]) -> dict[str, bytes]:
    layer = layer_of(root)
    compressed = gzip.compress(layer, 6, mtime=0)
    config = encode(**PLATFORM, config=settings, rootfs={"type": "layers", "diff_ids": [digest(layer)]})
    manifest = encode(
        schemaVersion=2,
        mediaType=f"{OCI}.manifest.v1+json",
        config=descriptor("config.v1+json", config),
        layers=[descriptor("layer.v1.tar+gzip", compressed)],
    )
    names = {"io.containerd.image.name": reference, "org.opencontainers.image.ref.name": reference.rpartition(":")[2]}
    entry = descriptor("manifest.v1+json", manifest) | {"platform": PLATFORM, "annotations": names}
    for_docker = {"Config": blob_path(config), "RepoTags": [reference], "Layers": [blob_path(compressed)]}
    return {
        "oci-layout": encode(imageLayoutVersion="1.0.0"),
        "index.json": encode(schemaVersion=2, mediaType=f"{OCI}.index.v1+json", manifests=[entry]),
        "manifest.json": json.dumps([for_docker]).encode(),
    } | {blob_path(blob): blob for blob in (manifest, config, compressed)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--user", default="")
    parser.add_argument("output", type=Path)
    parser.add_argument("reference", help="NAME:TAG")
    parser.add_argument("root", type=Path)
    parser.add_argument("entrypoint", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    settings = {"Entrypoint": options.entrypoint, "Env": ["PATH=/bin:/usr/sbin:/usr/bin"], "User": options.user}
    with tarfile.open(options.output, "w") as archive:
        for name, content in image_files(options.reference, options.root, settings).items():
            info = tarfile.TarInfo(name)
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))


if __name__ == "__main__":
    main()
