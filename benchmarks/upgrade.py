"""A rolling upgrade under load: two servers of an earlier release, replaced one at a time.

python -m benchmarks.upgrade OLD_PYTHON     the Python of an environment that has that release

The first release compiles its engine at its first start, which takes a few minutes.
"""

import contextlib
import os
import sys
import tempfile
from collections import Counter

from hedgerow_service import VersionError, connect
from tests import redis_servers
from tests.faults.processes import MODELS, Load, harm
from tests.host.parts import objects, truth
from tests.servers import ServerProcess

REQUESTS = 100  # of each writer, at each stage
WAITING = 50  # objects that the old release classifies, and the new one gets labels for


def replace(server: ServerProcess) -> None:
    assert server.terminate() == 0, server.log
    server.python, server.env = sys.executable, dict(os.environ)
    server.start()


def main(old_python: str) -> None:
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        redis = stack.enter_context(redis_servers.single(folder))
        first, second = servers = [
            stack.enter_context(ServerProcess(redis.url, python=old_python, env={"PYTHONPATH": ""}))
            for _ in range(2)
        ]
        addresses = [server.address for server in servers]
        waiting = dict(enumerate(objects("waiting", WAITING)))
        with connect(first.address, timeout=600) as client:
            model = client.model("late")
            model.learn_many([*waiting.values()], map(truth, waiting.values()))
            model.classify_many([*waiting.values()], waiting)

        with Load(addresses) as load:
            for address in addresses:
                load.wait_for_writes(address, REQUESTS)
            replace(first)
            load.wait_for_writes(first.address, REQUESTS)
            replace(second)
            for address in addresses:
                load.wait_for_writes(address, REQUESTS)

        counts = Counter({"writes that the old server refused": load.failures(kind=VersionError)})
        with connect(second.address) as client:
            labels = {its_id: truth(x) for its_id, x in waiting.items()}
            counts["objects lost"] = WAITING - client.model("late").label_many(labels).learned
        counts.update(load.audit(addresses))
    print(f"{len(MODELS)} models, {len(load.writers)} writers")
    for what, count in counts.items():
        print(f"{count:10,} {what}")
    if harm(counts):
        sys.exit(1)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
