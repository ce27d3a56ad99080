import contextlib
import re
import subprocess
import sys
import urllib.request

from hedgerow_service import connect
from tests.servers import wait_for

COMMAND = [sys.executable, "-m", "hedgerow_service"]
PATIENCE_SECONDS = 300


@contextlib.contextmanager
def printing(pattern, log, *arguments):
    """Start a command, and wait until it has printed the pattern."""

    def find():
        return re.search(pattern, log.read_text())

    with log.open("w") as out:
        process = subprocess.Popen([*COMMAND, *arguments], stdout=out, stderr=out)
    try:
        wait_for(lambda: find() or process.poll() is not None, pattern)
        assert find(), log.read_text()
        yield process, find()
    finally:
        process.kill()
        process.wait()


def test_the_tour_shows_answers_concepts_and_rebuilds_and_leaves_nothing(folder, monkeypatch):
    (scratch := folder / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    done = subprocess.run(
        [*COMMAND, "demo"], capture_output=True, text=True, timeout=PATIENCE_SECONDS
    )
    assert done.returncode == 0, done.stderr
    assert re.search(r"\w+ +yes +\S+ +[01]\.\d\d", done.stdout)
    assert re.search(r"\w+ +unknown +\S+ +[01]\.\d\d", done.stdout)
    assert re.search(r'Answer: fraud\n(.*\n)+For fraud: .*"[a-z ]*(stolen|never made)', done.stdout)
    assert "Only a guess: " in done.stdout
    assert re.search(r"telling words: .*(parcel|tracking|courier|arrived)", done.stdout)
    assert "Rebuild frequency" in done.stdout
    assert not list(scratch.glob("hedgerow-demo-*"))


def test_watching_streams_until_interrupted(folder):
    places, log = r"(http://\S+)\n.*--server (\S+)\n", folder / "demo.log"
    with printing(places, log, "demo", "--watch") as (demo, found):
        page, address = found.groups()
        with connect(address) as client:
            wait_for(lambda: client.model("loans").stats().learned >= 300, "rows to arrive")
        with urllib.request.urlopen(page, timeout=PATIENCE_SECONDS) as reply:
            assert b"Hedgerow" in reply.read()
        watching = "stats", "loans", "--watch", "--server", address
        with printing(r"loans: [\d,]+ learned", folder / "stats.log", *watching):
            demo.terminate()
            assert demo.wait(PATIENCE_SECONDS) == 0
    assert "Traceback" not in log.read_text()
