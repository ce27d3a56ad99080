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


NUMBERS = [100_000 + 37 * n for n in range(BATCH_ROWS_MAX)]
DAYS = [f"2025-{n % 12 + 1:02}-{n % 28 + 1:02}" for n in range(BATCH_ROWS_MAX)]
MESSAGES = [f"printer {n} is on fire" for n in range(60)]


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (["N/A", 1.5, 2], "numeric"),
        (["N/A"] * 300 + DAYS[:9], "time"),
        (["2025-03-01", *MESSAGES], "text"),
        (DAYS[:250] + [f"note {n} is long" for n in range(900)], "text"),
        ([*NUMBERS[:400], "EU12345", "EU777"], "nominal"),
        ([*NUMBERS[:400], *["unknown"] * 100], "numeric"),
    ],
)
def test_the_whole_sample_decides_the_kind_and_no_row_is_lost(save, values, kind):
    result = read(save(column(values)))
    assert (result.kinds, result.rejected) == ({"x": kind}, {})


@pytest.mark.parametrize(
    ("first", "later", "kind"),
    [(NUMBERS, ["EU12345"], "numeric"), (DAYS, MESSAGES, "time")],
)
def test_another_style_after_the_sample_counts_as_missing_with_a_warning(save, first, later, kind):
    path = save(column(first + later))
    result = read(path)
    assert (result.rejected, result.objects[-1]) == ({}, ({}, ["a"]))
    assert f"on row {BATCH_ROWS_MAX + 2} count as missing" in result.warnings[-1]
    assert read(path, known={"x": kind}).objects == result.objects  # A second run is a retry.
    assert len(read(path, Roles("class", **{kind: ["x"]})).rejected) == len(later)


def test_days_as_a_spreadsheet_counts_them_get_a_warning(save):
    [warning] = read(save("due_date,class\n45717.5,a\n45720,b\n")).warnings
    assert "count of days" in warning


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
        (["13 mars 2024", "14 mars 2024"], "--date-format"),
        (["5 kr", "7.50 kr"], "--currency kr"),
        (["$5", "€7"], "several units"),
        (["0 days 01:00:00", "PT5M"], "seconds"),
        (["01234", "98765"], "read as categories"),
        (["0150", "5003"], "--nominal x"),
        ([2**60, 2**60 + 1], "--nominal x"),
        ([5530021, 5530187, 7100456] * 10, "--nominal x"),
        (["Oslo", "oslo"], "both 'Oslo' and 'oslo'"),
    ],
)
def test_a_doubtful_column_gets_one_warning(save, values, advice):
    [warning] = read(save(column(values))).warnings
    assert advice in warning


@pytest.mark.parametrize(
    "values",
    [
        [f"printer {n} is on fire" for n in range(40)],
        [f"請求書が{n}枚届きました" for n in range(40)],
        [45000, 52500, 61000] * 10,
        [0.5, 0, 10],
    ],
)
def test_an_ordinary_column_gets_no_warning(save, values):
    assert read(save(column(values))).warnings == []


def test_messages_are_text_unless_the_model_will_have_no_adviser_to_read_them(save):
    path = save(column(f"printer {n} is on fire" for n in range(40)))
    assert (read(path).kinds, read(path, advisers="none").kinds) == (
        {"x": "text"},
        {"x": "nominal"},
    )


def test_whole_numbers_under_the_name_of_an_id_get_a_warning(save):
    [warning] = read(save("shopId,paid,class\n7,7,a\n7,7,b\n")).warnings
    assert "--nominal shopId" in warning


def cells_read(*arguments, **options):
    return [x.get("x") for x, _ in read(*arguments, **options).objects]


def test_iso_times_need_no_option_and_a_dirty_one_costs_its_row(save):
    result = read(save(column(["soon", "NaT", "2024-03-01", "2024-03-01 09:30:00+01:00"])))
    assert (result.kinds, list(result.rejected)) == ({"x": "time"}, [2])
    assert "--date-format" in result.rejected[2][1]
    assert [x.get("x") for x, _ in result.objects] == [
        None,
        "2024-03-01",
        "2024-03-01 09:30:00+01:00",
    ]


@pytest.mark.parametrize("date_format", ["%d.%m.%Y", "%d.%m.%Y %H:%M"])
def test_one_format_reads_days_with_and_without_their_time(save, date_format):
    path = save("due,sent,class\n02.03.2024,01.03.2024 09:30,a\n")
    [(features, _)] = read(path, date_format=date_format).objects
    assert features == {"due": "2024-03-02T00:00:00", "sent": "2024-03-01T09:30:00"}


def test_numbers_in_a_time_column_are_unix_seconds(save):
    assert cells_read(save(column([1709251200])), known={"x": "time"}) == [1709251200]
    [warning] = read(save(column([45352])), known={"x": "time"}).warnings
    assert "if they count days" in warning


@pytest.mark.parametrize("date_format", ["dd/mm/yyyy", "%d/%m", "%Y %Z", "%Y %Y", "%Q"])
def test_a_date_format_that_cannot_work_is_refused(date_format):
    with pytest.raises(InputError, match="--date-format"):
        Dialect(date_format=date_format)


def test_a_feature_of_the_model_keeps_its_kind_and_takes_what_it_would_from_a_program(save):
    path = save(column(["1970-01-02", "TRUE"]))
    assert cells_read(path, known={"x": "numeric"}) == [86400, 1]
    assert cells_read(path, known={"x": "nominal"}) == ["1970-01-02", "true"]


def test_a_currency_sign_may_stand_on_either_side(save):
    amounts = ['"$1,250.50"', "-$3", "$-3", "3 $", "($3)", "$ (3)", "3", "NA"]
    path = save(column(amounts))
    assert cells_read(path, currency="$", thousands=",") == [1250.5, -3, -3, 3, -3, -3, 3, None]
    assert cells_read(save(column(["EUR", "USD"])), currency="EUR") == ["EUR", "USD"]
    with pytest.raises(InputError, match="--currency kr"):
        read(save(column(["5 kr", "7 kr"])), known={"x": "numeric"})
    assert cells_read(save(column(["5 kr", "7 kr"])), currency="kr") == [5, 7]


@pytest.mark.parametrize("multilabel", [False, True])
def test_words_for_a_missing_value_are_not_learned_as_classes(save, multilabel):
    path = save("x,class\n1,a\n2,NaN\n3,NULL\n4,#N/A\n5,NA\n6,None\n")
    result = read(path, multilabel=multilabel)
    assert [classes for _, classes in result.objects] == [["a"], ["NA"], ["None"]]
    assert [cause.split()[0] for _, cause in result.rejected.values()] == [
        "'NaN'",
        "'NULL'",
        "'#N/A'",
    ]
    assert [warning.rpartition("add ")[2] for warning in result.warnings] == [
        "--missing NA",
        "--missing None",
    ]


def test_a_word_given_as_missing_is_so_in_features_and_classes(save):
    result = read(save("x,city,class\n-999,NA,a\n1,Oslo,NA\n"), missing=["NA", "-999"])
    assert (result.objects, result.warnings) == ([({}, ["a"]), ({"x": 1, "city": "Oslo"}, [])], [])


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
