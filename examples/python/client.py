"""A channel to Casework, and the field errors of a refusal."""

import json

import grpc
from google.rpc.error_details_pb2 import BadRequest
from google.rpc.status_pb2 import Status

Metadata = tuple[tuple[str, str], ...]

# gRPC sends the same message again, request id included, so a command that did commit is not applied twice.
RETRY_POLICY = {
    "maxAttempts": 5,
    "initialBackoff": "0.2s",
    "maxBackoff": "5s",
    "backoffMultiplier": 2,
    "retryableStatusCodes": ["UNAVAILABLE", "UNKNOWN", "RESOURCE_EXHAUSTED"],
}


def connect(url: str) -> grpc.aio.Channel:
    scheme, _, address = url.partition("://")
    options = [("grpc.service_config", json.dumps({"methodConfig": [{"name": [{}], "retryPolicy": RETRY_POLICY}]}))]
    if scheme == "https":
        return grpc.aio.secure_channel(address, grpc.ssl_channel_credentials(), options)
    return grpc.aio.insecure_channel(address, options)


def bearer(token: str) -> Metadata:
    return (("authorization", f"Bearer {token}"),) if token else ()


def field_errors(error: grpc.aio.AioRpcError) -> list[BadRequest.FieldViolation]:
    """Empty unless the call was refused as `validation_failed`."""
    trailer = error.trailing_metadata().get("grpc-status-details-bin")
    bad_request = BadRequest()
    if isinstance(trailer, bytes):
        for detail in Status.FromString(trailer).details:
            detail.Unpack(bad_request)
    return list(bad_request.field_violations)
