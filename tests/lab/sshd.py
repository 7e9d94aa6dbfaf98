"""The host's unmodified OpenSSH server as a pod, which lets root in."""

from collections.abc import Mapping

from tests.lab.objects import Object, make


def sshd_secret(namespace: str, host_key: str, authorized_keys: str, name: str = "sshd-keys") -> Object:
    """Takes the text of a private key and of the users' public keys. Any number of pods can share it."""
    return make("Secret", namespace, name, stringData={"host_key": host_key, "authorized_keys": authorized_keys})


def sshd_pod(
    namespace: str,
    name: str,
    labels: Mapping[str, str] | None = None,
    annotations: Mapping[str, str] | None = None,
    secret: str = "sshd-keys",
    port: int = 22,
) -> Object:
    """It is Ready once sshd listens."""
    settings = {
        "Port": port,
        "HostKey": "/keys/host_key",
        "AuthorizedKeysFile": "/keys/authorized_keys",
        "StrictModes": "no",  # a Secret's volume is a folder that all may write to
        "PasswordAuthentication": "no",
        "Subsystem": "sftp internal-sftp",
    }
    container = {
        "name": "sshd",
        "image": "localhost/busybox:dev",
        "command": ["/usr/sbin/sshd", "-De", "-f/dev/null", *(f"-o{key}={value}" for key, value in settings.items())],
        "ports": [{"name": "ssh", "containerPort": port}],
        "startupProbe": {"tcpSocket": {"port": "ssh"}, "periodSeconds": 1, "failureThreshold": 60},
        "volumeMounts": [
            {"name": "usr", "mountPath": "/usr", "readOnly": True},
            {"name": "keys", "mountPath": "/keys", "readOnly": True},
        ],
    }
    spec = {
        "terminationGracePeriodSeconds": 1,
        "automountServiceAccountToken": False,
        "containers": [container],
        "volumes": [
            {"name": "usr", "hostPath": {"path": "/usr", "type": "Directory"}},
            {"name": "keys", "secret": {"secretName": secret, "defaultMode": 0o400}},
        ],
    }
    return make("Pod", namespace, name, {"labels": labels or {}, "annotations": annotations or {}}, spec=spec)
