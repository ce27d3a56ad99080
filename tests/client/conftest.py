from tests.rpc.support import client, model, name, raw, server

__all__ = ["client", "model", "name", "raw", "server"]
