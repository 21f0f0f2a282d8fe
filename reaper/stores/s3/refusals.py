"""What an S3 error means, and what to do about it."""

from collections.abc import Mapping

from reaper.errors import Denied, StoreError
from reaper.stores.limiter import http_error
from reaper.util.text import redact

CHECK_KEYS = "Check the credentials: AWS_ACCESS_KEY_ID, AWS_PROFILE or storage_options"
_THROTTLING = (
    "BandwidthLimitExceeded",
    "RequestLimitExceeded",
    "RequestThrottled",
    "RequestThrottledException",
    "ServiceUnavailable",
    "SlowDown",
    "ThrottledException",
    "Throttling",
    "ThrottlingException",
    "TooManyRequestsException",
)
# The code counts for more than the status: errors inside a batch have none, and some stores
# throttle with a 400.
_STATUS_OF = {
    "AccessDenied": 403,
    "InternalError": 500,
    "NotImplemented": 501,
    "OperationAborted": 500,
    "RequestTimeout": 408,
    **dict.fromkeys(_THROTTLING, 503),
}
_REMEDIES = {
    "NoSuchBucket": "Check the bucket's name and the endpoint",
    "RequestTimeTooSkewed": "Set this host's clock",
    **dict.fromkeys(("InvalidAccessKeyId", "SignatureDoesNotMatch", "ExpiredToken"), CHECK_KEYS),
}
# Where a policy's name for an operation differs from the API's.
_ACTIONS = {
    "DeleteObjects": "DeleteObject",
    "GetBucketLifecycleConfiguration": "GetLifecycleConfiguration",
    "ListMultipartUploads": "ListBucketMultipartUploads",
    "ListObjectVersions": "ListBucketVersions",
    "ListObjectsV2": "ListBucket",
    "ListParts": "ListMultipartUploadParts",
}


class Absent(StoreError):
    """There is no such object, version or upload."""


class Unsupported(StoreError):
    """The store lacks the operation."""


def refusal(error: Mapping[str, str], status: int, operation: str, url: str) -> StoreError:
    """The exception for an error that answered `operation` on `url`."""
    code = error.get("Code") or f"HTTP {status}"
    said = (error.get("Message") or "").rstrip(".")
    message = code if said in ("", code) else f"{code}: {said:.300}"
    status = _STATUS_OF.get(code, status)
    if code in ("NoSuchKey", "NoSuchUpload", "NoSuchVersion"):
        return Absent(message)
    if status == 501:
        return Unsupported(message)
    if code in _REMEDIES:
        # Never Denied, which above a root means "not yours to see".
        return StoreError(redact(f"{message}. {_REMEDIES[code]}"))
    if status == 403:
        denied = f"s3:{_ACTIONS.get(operation, operation)} on {url} was denied"
        return Denied(
            redact(f"{message}. {denied}. Grant the permissions that docs/stores.md lists")
        )
    return http_error(status, message)
