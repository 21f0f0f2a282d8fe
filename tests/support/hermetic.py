"""An environment in which no client finds a real cloud, or the developer's own settings."""

import base64
import os
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from tests.support.programs import LOOPBACK, TOOLS

ACCESS_KEY = "dummy-access-key"
SECRET_KEY = "dummy-secret-key"
REGION = "us-east-1"
AZURE_ACCOUNT = "dummy"
AZURE_KEY = base64.b64encode(SECRET_KEY.encode()).decode()

_INHERITED = ("AWS_", "AZURE_", "FSSPEC_", "GCSFS_", "GOOGLE_", "MINIO_", "S3FS_", "SLURM_")
_INHERITED += ("REAPER_OWNER", "JUPYTERHUB_USER")


def azure_connection_string(endpoint: str) -> str:
    return (
        f"DefaultEndpointsProtocol=http;AccountName={AZURE_ACCOUNT};AccountKey={AZURE_KEY};"
        f"BlobEndpoint={endpoint}/{AZURE_ACCOUNT};"
    )


def _variables(home: Path, address: str) -> dict[str, str]:
    endpoint = f"http://{address}"
    unproxied = ",".join(filter(None, [LOOPBACK, os.environ.get("no_proxy")]))
    return {
        "AWS_ACCESS_KEY_ID": ACCESS_KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
        "AWS_DEFAULT_REGION": REGION,
        "AWS_REGION": REGION,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": str(home / "aws-config"),
        "AWS_SHARED_CREDENTIALS_FILE": str(home / "aws-credentials"),
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ALLOW_HTTP": "true",  # for obstore, which Cubed uses from 0.28 on
        "BOTO_CONFIG": str(home / "boto"),
        "AZURE_STORAGE_CONNECTION_STRING": azure_connection_string(endpoint),
        "CLOUDSDK_CONFIG": str(home / "gcloud"),
        "FSSPEC_CONFIG_DIR": str(home / "fsspec"),
        "FSSPEC_GCS_TOKEN": "anon",
        "GCE_METADATA_HOST": address,
        "GCE_METADATA_IP": address,
        "GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT": "false",
        "GCSFS_NO_TELEMETRY": "1",
        "NO_GCE_CHECK": "true",
        "SLURM_CONF": os.devnull,  # without one, squeue looks for a controller in DNS
        "STORAGE_EMULATOR_HOST": endpoint,
        "XDG_STATE_HOME": str(home / "state"),
        "PATH": os.pathsep.join([str(TOOLS), os.environ.get("PATH", os.defpath)]),
        "no_proxy": unproxied,
    }


@contextmanager
def isolated() -> Iterator[None]:
    """Isolate this process and its children. Enter before fsspec or gcsfs is imported.

    Default endpoints name a port that is held but not listened on, so a client that was given no
    server is refused, and can reach nobody else's.
    """
    with TemporaryDirectory() as home, socket.socket() as refusing, patch.dict(os.environ):
        refusing.bind((LOOPBACK, 0))
        for name in [name for name in os.environ if name.startswith(_INHERITED)]:
            del os.environ[name]
        os.environ.update(_variables(Path(home), f"{LOOPBACK}:{refusing.getsockname()[1]}"))
        yield


def forget_filesystems() -> None:
    """fsspec reuses instances, which would keep an earlier test's endpoint and listings."""
    for module, name in (
        ("s3fs", "S3FileSystem"),
        ("gcsfs", "GCSFileSystem"),
        ("adlfs", "AzureBlobFileSystem"),
    ):
        if module in sys.modules:
            getattr(sys.modules[module], name).clear_instance_cache()
