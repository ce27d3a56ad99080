"""The server: gRPC and HTTP over the host, who may call them, and the process around them."""
