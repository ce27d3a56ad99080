"""Protobuf messages to and from the engine's types, for the server and the client alike."""
