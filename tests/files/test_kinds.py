"""Which columns hold numbers, and what the user is told about them."""

import pytest

from hedgerow.errors import InputError
from hedgerow_service.cli.files.options import Dialect, Roles
from hedgerow_service.cli.files.reader import read_object
from hedgerow_service.cli.files.source import BATCH_ROWS_MAX
from tests.files.reading import read


def column(values):
    return "x,class\n" + "".join(f"{value},a\n" for value in values)


@pytest.mark.parametrize("rows", [3, 50, BATCH_ROWS_MAX + 50])
@pytest.mark.parametrize("last", [False, True])
def test_one_dirty_cell_costs_its_row_and_is_named(save, rows, last):
    values = [row % 7 + 0.5 for row in range(rows)]
    place = rows - 1 if last else 0
    values[place] = "12o"
    result = read(save(column(values)))
    assert result.kinds == {"x": "numeric"}
    assert result.rejected == {place + 2: ("x", "'12o' is not a number")}
    assert len(result.objects) == rows - 1


def test_a_scale_with_a_word_in_it_is_nominal_but_not_in_silence(save):
    result = read(save(column([1, 2, 3, "more"] * 10)))
    assert result.kinds == {"x": "nominal"}
    [warning] = result.warnings
    assert "'more' on row 5" in warning


def test_flags_and_the_model_decide_over_the_cells(save):
    path = save(column([1, 2.0, "03"]))
    as_text = [{"x": "1"}, {"x": "2"}, {"x": "03"}]
    assert [x for x, _ in read(path, Roles("class", nominal=["x"])).objects] == as_text
    assert [x for x, _ in read(path, known={"x": "nominal"}).objects] == as_text
    with pytest.raises(InputError, match="the model has it as numeric"):
        read(path, Roles("class", nominal=["x"]), known={"x": "numeric"})


def test_a_column_gets_its_kind_where_it_is_first_filled(save):
    result = read(save(column([""] * BATCH_ROWS_MAX + ["red"])))
    assert result.objects[-1][0] == {"x": "red"}


def test_na_is_a_category_among_categories(save):
    assert [x for x, _ in read(save(column(["EU", "NA", "?"]))).objects] == [
        {"x": "EU"},
        {"x": "NA"},
        {},
    ]


@pytest.mark.parametrize(
    ("values", "advice"),
    [
        (range(100, 140), "looks like an id"),
        ([f"T-{n}" for n in range(40)], "looks like an id"),
        ([f"printer {n} is on fire" for n in range(40)], "free text"),
        (["2024-03-01", "2024-03-02"], "dates"),
        (["$5", "$7.50"], "numbers with a unit"),
        (["Oslo", "oslo"], "both 'Oslo' and 'oslo'"),
    ],
)
def test_a_doubtful_column_gets_one_warning(save, values, advice):
    [warning] = read(save(column(values))).warnings
    assert advice in warning


def test_spellings_of_one_number_are_one_class(save):
    result = read(save('x,class\n1,1\n2,1.0\n3,"1"\n4, 1 \n5,1.5\n6,\n'))
    assert [classes for _, classes in result.objects] == [["1"]] * 4 + [["1.5"], []]


def test_bars_separate_classes_only_for_a_multilabel_model(save):
    path = save("x,class\n1,a | b\n2,\n3,1.0\n")
    several = read(path, multilabel=True)
    assert [classes for _, classes in several.objects] == [["a", "b"], [], ["1"]]
    assert "multilabel=true" in read(path).warnings[0]


def test_ids_stay_as_written_and_are_no_features(save):
    result = read(
        save("id,note,x,class\n007,hi,1,a\n12345678901234567890,ho,2,a\n"),
        Roles("class", id="id", ignore=["note"]),
    )
    assert result.ids == ["007", "12345678901234567890"]
    assert result.kinds == {"x": "numeric"}


def test_a_column_has_one_role():
    with pytest.raises(InputError, match="both --target and --ignore"):
        Roles("class", ignore=["class"])


def test_one_object_is_read_by_the_rules_for_cells():
    known = {"amount": "numeric", "zip": "nominal"}
    texts = {"amount": " 1,5", "zip": "01234", "new": "text"}
    expected = {"amount": 1.5, "zip": "01234", "new": "text"}
    assert read_object(texts, known, Dialect(decimal=",")) == expected
    with pytest.raises(InputError, match="amount is numeric"):
        read_object({"amount": "lots"}, known, Dialect())
