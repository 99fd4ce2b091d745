"""Files as people save them give what the clean file gives, or a message that names the cause."""

import csv
import gzip
import io
import json
import random
import subprocess
import sys
import unicodedata
from datetime import date, datetime, timedelta

import polars as pl
import pytest
import xlsxwriter
from polars.testing import assert_frame_equal

from rulelode import Note, RulelodeError, mine_itemsets
from rulelode.engine.sources import notations

from conftest import loaded

CLEAN = pl.DataFrame(
    {
        "city": ["Köln", "Paris, Île", "Rome", "Rome"],
        "amount": [1234.5, -7.25, None, 0.125],
        "n": [1200, 3, 45000, 7],
        "day": [date(2024, 1, 13), date(2024, 2, 3), date(2024, 3, 25), date(2024, 11, 4)],
    }
)
TEXT = CLEAN.write_csv()


def written(separator=",", amount=str, n=str, day=str):
    lines = io.StringIO()
    rows = [(city, "" if x is None else amount(x), n(k), day(d)) for city, x, k, d in CLEAN.rows()]
    csv.writer(lines, delimiter=separator, lineterminator="\n").writerows([CLEAN.columns, *rows])
    return lines.getvalue()


def european(number):
    return f"{number:,}".translate(str.maketrans(",.", ".,"))


SAME = {
    "byte-order mark": "\ufeff" + TEXT,
    "windows": TEXT.replace("\n", "\r\n"),
    "old mac": TEXT.replace("\n", "\r"),
    "mixed ends": TEXT.replace("\n", "\r\n", 2),
    "no last end": TEXT.rstrip(),
    "blank rows": TEXT.replace("\nRome", "\n\n   \n,,,\nRome") + "\n\n,,,\n",
    "padding": written(";").replace(";", " ; ").replace("\n", " \n"),
    "space before quotes": CLEAN.write_csv(quote_style="always").replace('","', '", "'),
    "tabs": written("\t"),
    "bars": written("|"),
    "title": "Sales, by city\n\n" + TEXT,
    "padded title": "Sales,,,\nExported:,2024-05-01,,\n,,,\n" + TEXT,
    "excel hint": "sep=;\n" + written(";"),
    "last separator": TEXT.replace("\n", ",\n"),
    "decomposed accents": unicodedata.normalize("NFD", TEXT),
    "decimal commas": written(";", amount=lambda x: str(x).replace(".", ",")),
    "thousands points": written(";", amount=european, n=european),
    "thousands commas": written(amount="{:,}".format, n="{:,}".format),
    "thousands spaces": written(
        ";", amount=lambda x: european(x).replace(".", "\u202f"), n=lambda k: f"{k:,}".replace(",", " ")
    ),
    "accounting": written(amount=lambda x: f"${x:,}" if x > 0 else f"(${-x})"),
    "typographic minus": TEXT.replace("-7", "\u22127"),
    **{
        form: written(day=lambda d, form=form: d.strftime(form))
        for form in ("%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%Y/%m/%d", "%d-%b-%y", "%B %d, %Y")
    },
}


@pytest.mark.parametrize("variant", SAME)
def test_variants_load_as_the_clean_file(db, variant):
    assert_frame_equal(loaded(db, SAME[variant]), CLEAN)


def test_other_containers_and_encodings(db, folder):
    assert_frame_equal(loaded(db, gzip.compress(SAME["mixed ends"].encode()), "t.CSV.GZ"), CLEAN)
    assert_frame_equal(loaded(db, gzip.compress(TEXT.encode()), "t.csv.gz"), CLEAN)
    assert_frame_equal(loaded(db, CLEAN.write_ndjson(), "t.jsonl"), CLEAN)
    for encoding in ("cp1252", "utf-16", "utf-16-le"):
        assert_frame_equal(loaded(db, TEXT.encode(encoding), encoding=encoding), CLEAN)
        with pytest.raises(RulelodeError, match="encoding="):
            loaded(db, TEXT.encode(encoding))
    with pytest.raises(RulelodeError, match="encoding="):
        loaded(db, ("a,b\n" + "x,1\n" * 9000 + "é,2\n").encode("cp1252"))
    (folder / "part1.csv").write_text(CLEAN[:2].write_csv(), encoding="utf-8")
    (folder / "part2.tsv").write_text(CLEAN[2:, ::-1].rename(str.upper).write_csv(separator="\t"), encoding="utf-8")
    db.load("part*", name="parts")
    assert_frame_equal(db.sql("from parts"), CLEAN)


@pytest.mark.parametrize(
    "content",
    [TEXT.encode(), gzip.compress(TEXT.encode()), CLEAN.write_ndjson().encode()],
    ids=["csv", "gzip", "jsonl"],
)
def test_standard_input(db, content):
    subprocess.run(
        [sys.executable, "-m", "rulelode", "load", "-", "--name", "t"], input=content, check=True, capture_output=True
    )
    assert_frame_equal(db.sql("from t"), CLEAN)


def test_a_workbook(db):
    precise = CLEAN.with_columns(amount=pl.col("amount") + 2**-30, code=pl.lit("007"))
    with xlsxwriter.Workbook("t.xlsx") as book:
        book.add_worksheet("Notes").write_column(0, 0, ["about", "nothing"])
        book.add_worksheet("Data").write("B2", "Sales by city")
        precise.write_excel(book, "Data", position="B4")
    db.load("t.xlsx", name="t", sheet="data")
    assert_frame_equal(db.sql("from t"), precise, rel_tol=1e-14, abs_tol=0)
    with pytest.warns(Note, match=r"first sheet.*sheet="):
        db.load("t.xlsx", name="notes")
    with pytest.raises(RulelodeError, match="Did you mean 'Data'"):
        db.load("t.xlsx", name="other", sheet="Dtaa")
    with pytest.raises(RulelodeError, match="Is it a workbook"):
        loaded(db, TEXT, "fake.xlsx")


def test_a_first_row_of_data_is_never_a_header(db):
    body = TEXT.partition("\n")[2]
    with pytest.warns(Note, match=r"first row .* is data"):
        assert loaded(db, body).rows() == CLEAN.rows()
    for content in (body, TEXT):
        assert_frame_equal(loaded(db, content, columns="city, amount,n,day"), CLEAN)
    assert loaded(db, "a,b\nc,d\n", no_header=True).height == 2
    assert loaded(db, "land,2023,2024\nx,1.5,2\ny,3,4\n").columns == ["land", "2023", "2024"]
    assert loaded(db, "0,1,2\n5,6,7\n").height == loaded(db, "7,9,8\n5,6,7\n", header=True).height == 1
    with pytest.raises(RulelodeError, match=r"2 names, but .* 4 columns"):
        loaded(db, body, columns=["a", "b"])


def test_names_match_whatever_their_case_and_a_clash_is_named(db, customers):
    db.train(customers, target=" CHURNED", ignore="Customer_ID", model="cba", cuts={"Tenure_Months": [12]}, name="m")
    assert_frame_equal(db.score("m", customers.rename(lambda name: f"{name.title()} ")), db.score("m", customers))
    with pytest.raises(RulelodeError, match="'contract' could mean 'Contract', 'CONTRACT'"):
        db.score("m", customers.rename({"contract": "Contract"}).with_columns(CONTRACT=1))


@pytest.mark.parametrize(
    ("content", "message", "options", "expected"),
    [
        ("x\n01/02/2024\n03/04/2024\n", "day and month.*date_order=", {"date_order": "day-first"}, date(2024, 2, 1)),
        ("x;y\n1.234;a\n7;b\n", "decimals or thousands.*decimal=", {"decimal": "comma"}, 1234),
        ("x\ty\n1,234\ta\n7\tb\n", "decimals or thousands.*decimal=", {"decimal": "comma"}, 1.234),
        ("x\n1.5\nunknown\n2.5\n", "'x'.*'unknown'.*missing_value=.*categorical=", {"missing_value": "unknown"}, 1.5),
        ("x\n1.5\nunknown\n2.5\n", "categorical=", {"categorical": "x"}, "1.5"),
        (
            "x\n2024-01-31\n2024-02-30\n2024-03-01\n",
            "holds dates.*'2024-02-30'",
            {"missing_value": "2024-02-30"},
            date(2024, 1, 31),
        ),
        ("x\n1.5 kg\n2 kg\n", "with a unit", {"categorical": "x"}, "1.5 kg"),
    ],
)
def test_doubt_is_named_with_its_remedy(db, content, message, options, expected):
    with pytest.raises(RulelodeError, match=message):
        loaded(db, content)
    assert loaded(db, content, **options)["x"][0] == expected


def test_a_few_grades_and_a_word_are_categories_with_a_note(db):
    with pytest.warns(Note, match=r"'x'.*'dunno'.*missing_value="):
        assert loaded(db, "x\n" + "1\n2\n3\n" * 9 + "dunno\n").dtypes == [pl.String]


def test_a_run_remembers_what_values_mean(db, folder, customers):
    spelt = customers.with_columns(customers["contract"].scatter(range(0, 2000, 9), "MONTHLY"))
    spelt = spelt.with_columns(spelt["monthly_charge"].cast(pl.String).scatter(range(5), "-"))
    meant = spelt.with_columns(
        pl.col("contract").str.to_lowercase(), pl.col("monthly_charge").cast(pl.Float64, strict=False)
    )
    spelt.write_csv("t.csv")
    with pytest.warns(Note, match=r"'contract'.*only in case.*'MONTHLY', 'monthly'.*merge_case="):
        db.train("t.csv", target="churned", model="cba", missing_value="-")
    db.train("t.csv", target="churned", model="cba", missing_value="-", merge_case=True, name="m")
    db.train(meant, target="churned", model="cba", name="meant")
    spelt[:1].write_csv("one.csv")
    assert_frame_equal(db.rules("m"), db.rules("meant"))
    assert_frame_equal(db.score("m", "one.csv"), db.score("meant", meant[:1]))
    assert mine_itemsets([["Tea", "bun"], ["tea"], ["tea"]], min_count=3, merge_case=True)["items"].to_list() == [
        ["tea"]
    ]


@pytest.mark.parametrize(
    "content", ['a,b\n1,2\n3,"4\n5,6\n', 'a,b\r\n1,2\n3,"4"x\n', "a,b\n1,2\n3,4,5\n\n  \n", "a,b\n1,2\n```\n3,4\n"]
)
def test_a_malformed_row_has_its_line(db, content):
    with pytest.raises(RulelodeError, match=r"Line 3 of t.csv"):
        loaded(db, content)
    assert not db.path.exists()


def test_basket_files_with_commas_inside_items(db, folder):
    (folder / "b.csv").write_text("\ufefftea, green;bun\r\nbun\r\ntea, green; milk ;bun;\r\n", encoding="utf-8")
    found = mine_itemsets("b.csv", layout="baskets", min_count=2, max_length=1)
    assert sorted(found["items", "count"].rows()) == [(["bun"], 3), (["tea, green"], 2)]


@pytest.mark.parametrize(
    ("source", "message"),
    [({f"c{n}": [1] for n in range(50_001)}, "at most 50,000"), ([list(range(100_001))], "at most 100,000")],
    ids=["columns", "basket length"],
)
def test_limits(source, message):
    with pytest.raises(RulelodeError, match=message):
        mine_itemsets(source, min_count=1)


def test_too_many_items():
    from scipy.sparse import csr_array

    with pytest.raises(RulelodeError, match="at most 50,000,000"):
        mine_itemsets(csr_array((1, 10**9)), min_count=1)


RAW = {
    "adult.data": (32_561, 6, 9),
    "adult.test": (16_281, 6, 9),
    "vote.arff": (435, 0, 17),
    "labor.arff": (57, 8, 9),
    "weather.numeric.arff": (14, 2, 3),
    "zoo.arff": (101, 1, 17),
    "winequality-red.csv": (1_599, 12, 0),
    "pima.dat": (768, 8, 1),
}


@pytest.mark.parametrize("name", RAW)
def test_files_as_their_publishers_ship_them(db, data, name):
    summary = db.load(data / "raw" / name, name="t")
    kinds = [column["kind"] for column in summary["columns"]]
    assert (summary["rows"], kinds.count("number"), kinds.count("category")) == RAW[name]


def test_census_income_trains_as_shipped_and_adults_test_labels_are_named(db, data):
    copy = pl.read_parquet(data / "census/census_income_train.parquet")
    coded = [c.name for c in copy if c.dtype == pl.String and c.str.contains(r"^\d+$").all()]
    options = {"target": "income", "ignore": "instance_weight", "model": "caar"}
    db.train(
        data / "raw/census-income.data.gz",
        no_header=True,
        columns=copy.columns,
        categorical=coded,
        name="raw",
        **options,
    )
    db.train(copy, name="copy", **options)
    assert_frame_equal(db.rules("raw"), db.rules("copy"))
    db.train(data / "raw/adult.data", target="column14", model="caar", name="adult")
    with pytest.raises(RulelodeError, match=r"'<=50K\.', '>50K\.'\) are not the model's"):
        db.evaluate("adult", data / "raw/adult.test")


@pytest.mark.parametrize("seed", range(10))
def test_any_number_reads_back_from_any_notation(seed):
    rng = random.Random(seed)
    mark, group = rng.choice([(".", ","), (".", "'"), (".", " "), (",", "."), (",", "\u00a0"), (",", "")])
    dress = rng.choice(["-{}", "({})", "{}-", "-€{}", "\u2212{} €"])
    numbers = [round(rng.uniform(-1, 1) * 10 ** rng.randint(0, 11), rng.randint(0, 4)) for _ in range(300)]
    digits = [f"{abs(x):,.4f}".translate({ord(","): group, ord("."): mark}) for x in numbers]
    texts = pl.Series(dress.format(own) if x < 0 else own for x, own in zip(numbers, digits, strict=True))
    assert notations.numbers(texts, "point" if mark == "." else "comma").to_list() == numbers
    assert not notations.numbers(pl.Series(["1,23.5", "1.2.3", "(5", "--5", "5 5", "e5", "0,123.4"]), "point").count()


@pytest.mark.parametrize("day", ["%Y-%m-%d", "%d/%m/%Y", "%m-%d-%Y", "%d.%m.%y", "%d %B %Y", "%b %d, %Y", "%Y.%m.%d"])
@pytest.mark.parametrize("clock", ["T%H:%M:%S.%f", " %I:%M:%S.%f %p", " %H:%M:%S.%fZ", "T%H:%M:%S.%f-02:30"])
def test_any_moment_reads_back_from_any_notation(day, clock):
    rng = random.Random(day + clock)
    moments = [datetime(1970, 1, 1) + timedelta(microseconds=rng.randrange(3 * 10**15)) for _ in range(200)]
    found = notations.moments(
        pl.Series(each.strftime(day + clock) for each in moments), "month-first" if day[1] == "m" else "day-first"
    )
    assert found.to_list() == [each + timedelta(minutes=150 * clock.endswith("30")) for each in moments]


def words(rng, n_rows, n_columns):
    return [
        ["x" + "".join(rng.choices("ab ,;\t|'\"%{}\\\né", k=rng.randint(0, 6))) + f"{row}y" for _ in range(n_columns)]
        for row in range(n_rows)
    ]


@pytest.mark.parametrize("seed", range(25))
def test_any_delimited_table_reads_back(db, seed):
    rng = random.Random(seed)
    names, text = [f"name{n}" for n in range(rng.randint(2, 5))], io.StringIO()
    rows, end = words(rng, rng.randint(1, 12), len(names)), rng.choice(["\n", "\r\n"])
    text.write(rng.choice(["", f"A title{end}{end}"]))
    csv.writer(text, delimiter=rng.choice(",;\t|"), quoting=rng.choice([0, 1]), lineterminator=end).writerows(
        [names, *rows]
    )
    found = loaded(db, text.getvalue(), layout="table")
    assert (found.columns, list(map(list, found.rows()))) == (names, rows)


@pytest.mark.parametrize("seed", range(12))
def test_any_arff_table_reads_back(db, seed):
    rng = random.Random(seed)
    names, *rows = words(rng, rng.randint(2, 9), 1 + seed % 3)
    names, is_sparse = [f"{name}{place}" for place, name in enumerate(names)], seed % 4 == 0

    def quoted(text):
        return json.dumps(text, ensure_ascii=False) if rng.random() < 0.5 else repr(text)

    def line(row):
        cells = [f"{place} " * is_sparse + cell for place, cell in enumerate([*map(quoted, row), "007", "2.5"])]
        return (
            "{" * is_sparse + rng.choice([",", " , "]).join(cells) + "}" * is_sparse + rng.choice(["", " % a remark"])
        )

    attributes = [
        *(f"@attribute {quoted(name)} string" for name in names),
        "@ATTRIBUTE code{007, 1}",
        "@attribute n REAL [0, 9]",
    ]
    found = loaded(
        db,
        "\n".join(["% about", "@relation r", *attributes, "@data", *map(line, rows)]),
        rng.choice(["t.arff", "t.dat"]),
    )
    assert (found.columns, found.rows()) == ([*names, "code", "n"], [(*row, "007", 2.5) for row in rows])
    with pytest.raises(RulelodeError, match=r"Line 4 .* 2 values for 1 attribute"):
        loaded(db, "@relation r\n@attribute a real\n@data\n1,2\n", "t.arff")
