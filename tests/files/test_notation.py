"""Numbers and times that can mean one thing need no option, and the others are never guessed."""

from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hedgerow.errors import InputError
from hedgerow_service.cli.files import source, times
from hedgerow_service.cli.files.options import Roles
from tests.files.reading import read, suggestions


def column(values, delimiter=";"):
    return f"x{delimiter}class\n" + "".join(f'"{value}"{delimiter}a\n' for value in values)


def values_of(result):
    assert result.rejected == {}
    return [x.get("x") for x, _ in result.objects]


@pytest.mark.parametrize(
    ("written", "iso"),
    [
        ("2025/03/01", "2025-03-01T00:00:00"),
        ("2025.3.1 9:30", "2025-03-01T09:30:00"),
        ("13-03-2025 09:30:05,5", "2025-03-13T09:30:05,5"),
        ("3/13/25 12:30 AM", "2025-03-13T00:30:00"),
        ("01/Mar/25 12:30 PM", "2025-03-01T12:30:00"),
        ("01/Mar/2025:09:30:00 +0530", "2025-03-01T09:30:00+05:30"),
        ("March 1st, 2025 at 9:30 pm", "2025-03-01T21:30:00"),
        ("Sat, 1 Mar 2025 09:30:00 -0800 (PST)", "2025-03-01T09:30:00-08:00"),
        ("Sat, 01 Mar 2025 09:30:00 GMT", "2025-03-01T09:30:00Z"),
        ("1 Mar 2025 09:30 EST", "2025-03-01T09:30:00-05:00"),
        ("20250301T093000Z", "2025-03-01T09:30:00Z"),
        ("20250301T0930+01", "2025-03-01T09:30:00+01:00"),
    ],
)
def test_a_time_with_one_meaning_keeps_its_clock_and_offset(save, written, iso):
    result = read(save(column([written, "NA"])))
    assert (result.kinds, values_of(result), result.warnings) == ({"x": "time"}, [iso, None], [])


@pytest.mark.parametrize("text", ["1.2.24", "30/02/2025", "1 Mai 2025", "1 Mar 2025 09:30 XYZ"])
def test_what_is_no_known_time_stays_a_category(save, text):
    assert read(save(column([text] * 3))).kinds == {"x": "nominal"}


def test_digits_are_dates_if_many_are_or_if_declared(save):
    days = range(20250301, 20250306)
    assert values_of(read(save(column(days))))[0] == "2025-03-01T00:00:00"
    assert values_of(read(save(column([*days, 20250399]))))[0] == 20250301
    assert values_of(read(save(column(days[:1])), Roles("class", time=["x"]))) == [
        "2025-03-01T00:00:00"
    ]


@given(
    time=st.datetimes(datetime(1970, 1, 1), datetime(2068, 1, 1)),
    day=st.sampled_from(["%d/%m/%Y", "%m-%d-%Y", "%d.%m.%y", "%y/%m/%d", "%Y-%d-%m", "%d %B %Y"]),
    clock=st.sampled_from(["", " %H:%M", " %I:%M:%S %p"]),
)
def test_a_format_of_days_reads_any_clock_as_strptime_would(time, day, clock):
    text = time.strftime(day + clock)
    assert times.iso(text, day) == datetime.strptime(text, day + clock).isoformat()


@pytest.mark.parametrize(
    ("written", "meanings"),
    [
        (["1,250", "2,500"], [1.25, 1250]),
        (["1.250", "7"], [1250, 1.25]),
        (["$1,250"], [1.25, 1250]),
        (["01-03-2025"], ["2025-03-01T00:00:00", "2025-01-03T00:00:00"]),
        (["1.3.2025 9:30"], ["2025-03-01T09:30:00", "2025-01-03T09:30:00"]),
        (["25/03/01", "25/03/02"], ["2001-03-25T00:00:00", "2025-03-01T00:00:00"]),
    ],
)
@pytest.mark.parametrize("declared", [False, True])
def test_each_flag_offered_for_an_ambiguous_column_works(save, written, meanings, declared):
    kind = "time" if isinstance(meanings[0], str) else "numeric"
    path, roles = save(column(written)), Roles("class", **{kind: ["x"] * declared})
    with pytest.raises(InputError, match="--nominal x") as refusal:
        read(path, roles)
    offered = suggestions(str(refusal.value))
    assert [values_of(read(path, roles, **options))[0] for options in offered] == meanings
    assert values_of(read(path, Roles("class", nominal=["x"]))) == written


def test_dates_in_both_orders_are_refused(save):
    with pytest.raises(InputError, match="%d/%m/%Y or --date-format %m/%d/%Y"):
        read(save(column(["13/01/2025", "01/13/2025", "01/02/2025"])))


@pytest.mark.parametrize(
    ("doubtful", "deciding", "meaning"),
    [
        ("01/03/2025", "13/03/2025", "2025-03-01T00:00:00"),
        ("01/03/2025", "03/13/2025", "2025-01-03T00:00:00"),
        ("1,250", "0,125", 1.25),
        ("1,250", "1,250,000", 1250),
        ("1.250", "2,5 €", 1250),
        ("1.250", "2.5", 1.25),
    ],
)
def test_a_cell_far_down_or_in_another_column_decides(
    save, monkeypatch, doubtful, deciding, meaning
):
    monkeypatch.setattr(source, "BATCH_ROWS_MAX", 3)
    assert values_of(read(save(column([doubtful] * 10 + [deciding]))))[:10] == [meaning] * 10
    assert values_of(read(save(f"x;other;class\n{doubtful};{deciding};a\n"))) == [meaning]


def test_a_point_is_the_decimal_mark_beside_commas_unless_the_file_shows_otherwise(save):
    assert values_of(read(save(column(["1.250"], ",")))) == [1.25]
    row = '1.250,"4.683,67",a\n'
    assert values_of(read(save("x,other,class\n" + row * 10))) == [1250] * 10
    assert values_of(read(save("x,ip,class\n1.250,192.168.100.200,a\n"))) == [1.25]
    line = '{"x": 1.125, "other": "1,5", "class": "a"}\n'
    assert values_of(read(save(line * 10, "a.jsonl"))) == [1.125] * 10


def test_a_mark_that_a_cell_uses_for_decimals_never_groups_digits(save):
    result = read(save(column(["2,5", "3,5", "4,5", "1.5", "1.125"])), known={"x": "numeric"})
    assert list(result.rejected) == [5, 6]


@pytest.mark.parametrize(("usual", "stray"), [(7, "1,250"), ("2025-03-01", "01/03/2025")])
def test_one_ambiguous_cell_among_many_costs_only_its_row(save, usual, stray):
    result = read(save(column([stray] + [usual] * 30)))
    assert list(result.rejected) == [2]
    assert len(suggestions(*result.warnings)) == 2


def test_marks_and_signs_may_first_appear_after_the_sample(save, monkeypatch):
    monkeypatch.setattr(source, "BATCH_ROWS_MAX", 3)
    written = [1, 2, 3, "4,5", 5, 6, "1.250", "8 €"]
    assert values_of(read(save(column(written)))) == [1, 2, 3, 4.5, 5, 6, 1250, 8]


def test_a_second_currency_is_never_read_as_the_first(save, monkeypatch):
    monkeypatch.setattr(source, "BATCH_ROWS_MAX", 3)
    result = read(save(column(["$1", "$2.50", "-$3", "€4", "$5", "$6"])))
    assert ([x["x"] for x, _ in result.objects], list(result.rejected)) == ([1, 2.5, -3, 5, 6], [5])
