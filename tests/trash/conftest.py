import pytest

from tests.support.trash import with_trash
from tests.warnings.warning_helpers import hook, mail  # noqa: F401


@pytest.fixture(params=["disk", "minio", "gcs-versions", "gcs-soft"])
def trashy(request):
    """Each kind of store that has a trash."""
    return with_trash(request)


@pytest.fixture(params=["minio", "gcs-versions", "gcs-soft"])
def bucket(request):
    return with_trash(request)
