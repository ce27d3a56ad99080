"""The service's methods, read from the generated descriptors."""

from typing import Any, NamedTuple

from hedgerow_service.v1 import service_pb2

_DESCRIPTOR = service_pb2.DESCRIPTOR.services_by_name["HedgerowService"]

SERVICE: str = _DESCRIPTOR.full_name
FILE_PIECE_BYTES = 1 << 20  # gRPC clients accept up to 4 MiB by default.


class Method(NamedTuple):
    name: str
    request: Any  # This and the next are message classes.
    response: Any
    shape: str  # This is gRPC's name for it, such as "unary_stream".

    @property
    def path(self) -> str:
        return f"/{SERVICE}/{self.name}"


METHODS = {
    method.name: Method(
        method.name,
        getattr(service_pb2, method.input_type.name),
        getattr(service_pb2, method.output_type.name),
        "_".join(
            "stream" if streams else "unary"
            for streams in (method.client_streaming, method.server_streaming)
        ),
    )
    for method in _DESCRIPTOR.methods
}
