"""However `learn` is run again, it leaves each row learned once, or says why it cannot."""

import random
from pathlib import Path

import pytest

from hedgerow.data.batch import Batch
from hedgerow.errors import InputError
from hedgerow_service.cli import resuming
from hedgerow_service.cli.files import cells
from hedgerow_service.cli.files.reader import Piece


def lines(count, seed=0):
    rng = random.Random(seed)
    return [f"{seed}-{n},{rng.random()},{rng.choice('ab')}" for n in range(count)]


@pytest.fixture
def learn(hedgerow, name):
    def run(rows, *flags, model=name, status=0):
        Path("rows.csv").write_text("\n".join(["id,x,y", *rows]))
        flags = flags or ("--ignore", "id")
        done = hedgerow(
            "learn", model, "rows.csv", "--target", "y", "--json", *flags, status=status
        )
        return done.err if status else (done.json["learned"], done.json["skipped"])

    return run


def test_a_grown_file_ends_in_the_model_of_one_run(hedgerow, learn, name):
    rows = lines(500)
    runs = [learn(rows[:count]) for count in (1, 400, 401, 401, 500)]
    assert runs == [(1, 0), (399, 1), (1, 400), (0, 401), (99, 401)]
    learn(rows, model=f"{name}-once")
    grown, once = (hedgerow("describe", one, "--json").json for one in (name, f"{name}-once"))
    assert grown["digest"] == once["digest"]


def test_rollback_import_and_delete_take_the_memory_of_rows_along(hedgerow, learn, name):
    rows = lines(300)
    hedgerow("create", name)
    hedgerow("save", name, "empty")
    learn(rows[:100])
    hedgerow("save", name, "part")
    hedgerow("export", name, "part.hedgerow")
    assert learn(rows) == (200, 100)
    for command, kept in [
        (("rollback", name, "part", "--yes"), 100),
        (("rollback", name, "part", "--yes"), 100),
        (("rollback", name, "empty", "--yes"), 0),
        (("import", name, "part.hedgerow", "--replace"), 100),
        (("update", name, "--set", "window=50"), 300),
        (("delete", name, "--yes"), 0),
    ]:
        hedgerow(*command)
        assert learn(rows) == (300 - kept, kept), command
        assert hedgerow("describe", name, "--json").json["learned"] == 300
    hedgerow("import", f"{name}-copy", "part.hedgerow")
    assert learn(rows, model=f"{name}-copy") == (200, 100)


def test_an_edited_file_is_refused_unless_its_rows_have_ids(hedgerow, learn, name):
    rows = lines(200)
    edited = [*rows[:90], "0-90,0.5,c", *rows[91:], *lines(5, seed=1)]
    learn(rows)
    assert "without ids it cannot tell which" in learn(edited, status=1)
    assert hedgerow("describe", name, "--json").json["learned"] == 200
    for version in rows, edited:
        learn(version, "--id", "id", model=f"{name}-ids")
    described = hedgerow("describe", f"{name}-ids", "--json").json
    assert (described["learned"], "c" in described["classes"]) == (205, True)


def test_an_edit_that_is_undone_is_undone_in_the_model(hedgerow, learn, name):
    rows = lines(200)
    edited = [*rows[:90], "0-90,0.5,c", *rows[91:]]
    for version, in_class_c in (rows, 0), (edited, 1), (rows, 0), (edited, 1):
        learn(version, "--id", "id")
        assert learn(version, "--id", "id") == (0, 200)
        concepts = hedgerow("concepts", name, "--json").json["concepts"]
        assert sum(one["rows"] for one in concepts if one["name"] == "c") == in_class_c


def test_a_forgotten_row_does_not_come_back_with_its_file(hedgerow, learn, name):
    learn(lines(50), "--id", "id")
    hedgerow("forget", name, "0-7")
    assert learn(lines(51), "--id", "id") == (1, 50)


class Learner:
    """Stands for a model, and takes rows that are only a text each."""

    def __init__(self, seed):
        self.rng, self.request_ids, self.rows = random.Random(seed), [], []

    def learn(self, rows, live=False, stop_after=None):
        def pieces():
            start, size = 0, self.rng.randint(40, 150)
            while part := rows[start : start + size]:
                places = range(start, start + len(part))
                yield Piece(Batch(len(part), {}), places, cells.text_table({"x": part}, places))
                start += size

        new = resuming.NewRows("m", self.request_ids, "", "", has_ids=False)
        for count, upload in enumerate(new.uploads(pieces(), live)):
            if count == stop_after:
                return
            self.request_ids.append(upload.request_id)
            self.rows += [rows[place] for place in upload.rows]


@pytest.mark.parametrize("values", [1, 2, 12, 10**9])
@pytest.mark.parametrize("seed", range(10))
def test_appending_stopping_and_other_batch_sizes_never_double_or_lose_a_row(seed, values):
    learner, rows = Learner(seed), []
    for _ in range(8):
        count = learner.rng.choice([0, 1, 3, 20, 400])
        rows += [str(learner.rng.randrange(values)) for _ in range(count)]
        learner.learn(rows, stop_after=learner.rng.choice([None, 1, 2]))
    learner.learn(rows)
    assert learner.rows == rows


@pytest.mark.parametrize("seed", range(20))
def test_rows_may_be_added_at_either_end(seed):
    learner = Learner(seed)
    rows = lines(300)
    for turn in range(1, 8):
        learner.learn(rows, stop_after=learner.rng.choice([None, 1]))
        before, after = (learner.rng.choice([0, 1, 5, 200]) for _ in "12")
        rows = lines(before, turn) + rows + lines(after, -turn)
    learner.learn(rows)
    assert sorted(learner.rows) == sorted(rows)


@pytest.mark.parametrize("seed", range(30))
def test_a_change_in_the_middle_doubles_no_row(seed):
    learner, rows = Learner(seed), lines(600)
    learner.learn(rows)
    at = learner.rng.randrange(1, 599)
    changed = rows[:at] + ["new"] * (seed % 3 > 0) + rows[at + (seed % 3 < 2) :]
    try:
        learner.learn(changed)
    except InputError:
        assert learner.rows == rows
    else:
        assert learner.rows == [*rows, "new"]


@pytest.mark.parametrize("values", [2, 12, 1000])
def test_another_file_with_the_same_values_is_learned_whole(values):
    learner = Learner(0)
    files = [[str(learner.rng.randrange(values)) for _ in range(500)] for _ in range(10)]
    for rows in files:
        learner.learn(rows)
    assert learner.rows == [row for rows in files for row in rows]


@pytest.mark.parametrize("seed", range(5))
def test_rows_that_a_file_has_twice_count_twice(seed):
    learner, rows = Learner(seed), lines(230)
    for copies in 1, 2, 2, 3:
        learner.learn(rows * copies)
    assert learner.rows == rows * 3


def test_a_pipe_is_recognised_and_its_new_rows_are_not_held_back():
    learner, rows = Learner(0), lines(400)
    learner.learn(rows)
    learner.learn(rows + lines(3, seed=1), live=True)
    assert learner.rows == rows + lines(3, seed=1)

    def pipe():
        yield Piece(Batch(1, {}), [1], cells.text_table({"x": ["new"]}, [1]))
        raise AssertionError("it waited for another row")

    new = resuming.NewRows("m", learner.request_ids, "", "", has_ids=False)
    assert next(new.uploads(pipe(), live=True)).rows == [1]
