"""Regenerate the Python code for the protocol: `python proto/generate.py [FOLDER]`."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

PROTO = Path(__file__).resolve().parent
GENERATED = PROTO.parent / "service" / "hedgerow_service" / "v1"


def generate(target: Path) -> None:
    sources = sorted(str(path) for path in PROTO.rglob("*.proto"))
    plugin = Path(sys.executable).with_name("protoc-gen-mypy")
    with tempfile.TemporaryDirectory() as scratch:
        protoc = [sys.executable, "-m", "grpc_tools.protoc", f"--proto_path={PROTO}"]
        outputs = [f"--plugin={plugin}", f"--python_out={scratch}", f"--mypy_out=quiet:{scratch}"]
        subprocess.run([*protoc, *outputs, *sources], check=True)
        for old in target.glob("*_pb2.py*"):
            old.unlink()
        for path in Path(scratch).rglob("*_pb2.py*"):
            # protoc takes Python's package from the proto's, but `hedgerow` is the engine.
            code = re.sub(
                r"hedgerow\.v1(?= import|\.\w+_pb2)", "hedgerow_service.v1", path.read_text()
            )
            (target / path.name).write_text(code)


if __name__ == "__main__":
    generate(Path(sys.argv[1]) if len(sys.argv) > 1 else GENERATED)
