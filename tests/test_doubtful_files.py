"""Files that could be read in two ways are read the likelier way and say so, or are refused with the cause."""

import io
from datetime import date, datetime

import polars as pl
import pytest
import xlsxwriter

from rulelode import Note, RulelodeError
from rulelode.engine.sources.reader import Reader

from conftest import loaded

ROWS = "".join(f"{20 + n},c{n % 3},{'ab'[n % 2]}\n" for n in range(30))
PAIRS = "".join(f"c{n % 5},{n % 3}\n" for n in range(30))
NUMBERS = "".join(f"{n}.5\n" for n in range(30))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.jsonl", '{"age":1}\n{"Age":2}\n', "keys 'age' and 'Age'"),
        ("t.jsonl", "".join(f'{{"age":{n}}}\n' for n in range(30)) + '{"age":"n/a"}\n', "missing_value='n/a'"),
        ("t.csv", "31,unknown,a\n" + "".join(f"{n},{n},a\n" for n in range(30)), "missing_value='unknown'"),
        ("t.csv", "x\n" + NUMBERS + "unknown\n" * 60, "missing_value='unknown'"),
        ("t.csv", "d\n13/02/2024\n02/14/2024\n", "day first, such as '13/02/2024'"),
        ("t.csv", "price\n$5\n€6\n", "mixes the currencies"),
        ("t.csv", "Report,Sales\ncity,n\n" + PAIRS, "'Report Sales' could be a title.* skip_lines=1"),
        ("t.csv", "Report\nkind\n" + "a\nb\n" * 9, "'Report' could be a title"),
        ("t.jsonl", '{"a":1}\n\n{"a":2}\n{"a" 3}\n{"a":4}\n', "Line 4 .* is not a JSON record"),
        ("t.jsonl", '{"a":1}\n{"a":2}\n[1]\n', "Line 3 .* is not a JSON record"),
        ("t.jsonl", '{"d":"Jan 5, 2024"}\n' * 20 + '{"d":"soon"}\n', "missing_value='soon'"),
        ("t.csv", "color,size\n\ngreen,M\n" + "red,S\nblue,L\n" * 9, "'color size' could be a title"),
        ("t.csv", "a,b,c\n13/02/2024,02/13/2024,01/02/2024\n", "'c', day and month cannot be told apart"),
        ("t.csv", "id,,\n" + ROWS, "a title, a header or data"),
        ("t.csv", ("age,city,y\n" + ROWS) * 2, "Line 32 .* repeats the header"),
        ("t.csv", ("a,b,c\n" + "x,y,z\nu,v,w\n" * 400) * 2, "Line 802 .* repeats the header"),
        ("t.csv", "name,price\nx,1,50\ny,2,25\n", "Line 2 .* has 3 cells"),
    ],
)
def test_doubtful_files_are_refused_with_the_cause(db, name, content, message):
    with pytest.raises(RulelodeError, match=message):
        loaded(db, content, name)


@pytest.mark.parametrize(
    ("content", "columns", "first_row"),
    [
        ("price\n1,5\n2,5\n3\n3,25\n", ["price"], (1.5,)),
        ("age,city,y\n" + ROWS.replace("\n", ",\n"), ["age", "city", "y"], (20, "c0", "a")),
        ("region,2023,2020\nn,1,2\ns,4,5\n", ["region", "2023", "2020"], ("n", 1, 2)),
        ("sku,2024-01,2024-02\nn,1,2\ns,4,5\n", ["sku", "2024-01", "2024-02"], ("n", 1, 2)),
        ("sku,31/01/2024\n" + PAIRS, ["sku", "31/01/2024"], ("c0", 0)),
        ("Exported,2024-01-05\ncity,n\n" + PAIRS, ["city", "n"], ("c0", 0)),
        ("Report,Sales\n\ncity,n\n" + PAIRS, ["city", "n"], ("c0", 0)),
        ("color,size\n\ngreen,M\n" + "red,S\nblue,L\n" * 3, ["color", "size"], ("green", "M")),
        ("Report,Ann,draft\n\ncity,2021,2022\n" + "Rome,1500,900\n" * 3, ["city", "2021", "2022"], ("Rome", 1500, 900)),
        ("city,n\n\n" + PAIRS, ["city", "n"], ("c0", 0)),
        ("Report\n\nx\n" + NUMBERS, ["x"], (0.5,)),
        ("# made, today\n# by, hand, twice\nage,city,y\n" + ROWS, ["age", "city", "y"], (20, "c0", "a")),
        ("a,b\n13/02/2024,01/02/2024\n", ["a", "b"], (date(2024, 2, 13), date(2024, 2, 1))),
        ("ann,2020,2021\nbob,2015,2019\ncy,2011,2018\n", ["column0", "column1", "column2"], ("ann", 2020, 2021)),
        ("host,phone\n192.168.100.200,+4915112345\n", ["host", "phone"], ("192.168.100.200", "+4915112345")),
        ("milk\nbread,eggs\nmilk,jam\nmilk,eggs\neggs,jam\n", ["items"], (["milk"],)),
        ("Sales report\n\n" + "tea\ntea,bun\nbun\n" * 4, ["items"], (["tea"],)),
        ("# Exported today\ntea\ntea,bun\nbun\n", ["items"], (["tea"],)),
        ("item1,item2,item3\ntea\ntea,bun\nbun\n", ["items"], (["tea"],)),
    ],
)
def test_first_rows_are_told_apart(db, content, columns, first_row):
    found = loaded(db, content)
    assert (found.columns, found.row(0)) == (columns, first_row)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("x\n01.5\n" + NUMBERS, "'01.5' looks like a code"),
        ("d\n24-01-05\n24-02-16\n", "read as the date 2005-01-24"),
        ("d\n24/01/05\n24/02/16\n", "read as the date 2005-01-24"),
        ("green,M,yes\n" + "red,S,yes\nblue,L,no\n" * 9, "taken as its header, though it has 'yes'"),
        ("0,1,2\n3,4,5\n6,7,8\n", "taken as its header"),
    ],
)
def test_guesses_are_told(db, content, message):
    with pytest.warns(Note, match=message):
        loaded(db, content)


@pytest.mark.parametrize(("text", "options"), [("2,5", {}), ("2.5", {}), ("2,5", {"decimal": "comma"})])
def test_number_cells_keep_their_values_beside_text_cells(db, text, options):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content) as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["x", 1.234, text, 1e-12, 3.125])
        sheet.write_column(0, 1, ["y", 1.234, 2.125, 3.375, 4.625])
    found = loaded(db, content.getvalue(), "t.xlsx", **options)
    assert found.to_dict(as_series=False) == {"x": [1.234, 2.5, 1e-12, 3.125], "y": [1.234, 2.125, 3.375, 4.625]}


@pytest.mark.parametrize("corner", [(0, 0), (2, 1)])
def test_a_sheet_gives_what_it_shows(db, corner):
    content, (top, left) = io.BytesIO(), corner
    with xlsxwriter.Workbook(content) as book:
        sheet = book.add_worksheet()
        sheet.write_column(top, left, ["zip", 2134, "K1A", 90210], book.add_format({"num_format": "00000"}))
        sheet.write_datetime(top, left + 1, date(2024, 1, 1), book.add_format({"num_format": "mmm-yy"}))
        sheet.write_column(top + 1, left + 1, [5, 6, 7])
    found = loaded(db, content.getvalue(), "t.xlsx")
    assert found.to_dict(as_series=False) == {"zip": ["02134", "K1A", "90210"], "2024-01-01": [5, 6, 7]}


def test_dates_in_json_are_dates_and_other_text_stays(db):
    record = '{"a": "Jan 5, 2024", "b": "2024-01-05T10:00:00+01:00", "c": "10.11.12", "d": "12", "e": " x"}\n'
    assert loaded(db, record * 2, "t.jsonl").row(0) == (
        date(2024, 1, 5),
        datetime(2024, 1, 5, 9),
        "10.11.12",
        "12",
        " x",
    )


def test_two_digit_years_in_json(db):
    assert loaded(db, '{"d": "15-01-24"}\n', "t.jsonl", date_order="day-first").item() == date(2024, 1, 15)


@pytest.mark.parametrize("layout", [None, "baskets"])
def test_a_run_from_order_lines_reads_a_basket_file(db, layout):
    lines = {"o": [1, 1, 2, 2, 3], "i": ["tea", "bun", "tea", "bun", "tea"]}
    db.mine(lines, basket="o", item="i", min_count=1, name="pairs")
    db.path.with_name("carts.csv").write_text("tea,bun\ntea,bun,jam\ntea\njam,bun\n")
    assert db.evaluate("pairs", "carts.csv", layout=layout)["results"]["count"].to_list() == [2, 2]


def test_carts_that_start_with_an_unknown_item(db):
    db.mine([["milk", "eggs"], ["milk", "eggs", "bun"], ["bun"]], min_count=2, name="pairs")
    db.path.with_name("carts.csv").write_text("tea\nmilk\n")
    assert db.recommend("pairs", "carts.csv")["item"].to_list() == ["eggs"]


@pytest.mark.parametrize("last", ["7", "7.5", "007", "1,250", "n/a", "NA", "1e400", "12345678901234567890"])
def test_a_column_read_in_batches_is_typed_as_if_whole(tmp_path, last):
    (tmp_path / "t.csv").write_text("x\n" + "".join(f"{n}\n" for n in range(3000)) + f'"{last}"\n')

    def outcome(size):
        try:
            column = pl.concat(batch["x"] for batch in Reader().open(tmp_path / "t.csv").batches(["x"], size=size))
        except RulelodeError as error:
            return str(error)
        return column.dtype, column.to_list()

    assert outcome(700) == outcome(10_000)
