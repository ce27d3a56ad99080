"""The gRPC server: thin handlers over the host, and the process around them."""
