import csv
import gzip
import io
import subprocess
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest

from howsure.errors import InputError
from howsure.tables import format_table, read_table, sources, write_table

CLEAN = 'id,site,size\n007,Zürich,1.5\n1e5,"Leeds, UK",-1234.25\nNA,Oslo,\n'
EUROPEAN = "id;site;size\n007;Zürich;1,5\n1e5;Leeds, UK;-1.234,25\nNA;Oslo;\n"
ROWS = [["id", "site", "size"], ["007", "Zürich", 1.5], ["1e5", "Leeds, UK", -1234.25]]
ROWS += [["NA", "Oslo", None]]


@pytest.fixture
def read(tmp_path):
    def read(content, expect=(), name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, expect)

    return read


def workbook(hidden=(), **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for row in rows:
            sheet.append(row)
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def assert_clean(table):
    assert table.text("id") == ["007", "1e5", "NA"]
    assert table.text("site") == ["Zürich", "Leeds, UK", "Oslo"]
    np.testing.assert_array_equal(table.numbers(["size"]), [[1.5], [-1234.25], [np.nan]])


SAVED_AS = {
    "clean": CLEAN,
    "semicolons": EUROPEAN,
    "tabs": EUROPEAN.replace(";", "\t"),
    "bars": EUROPEAN.replace(";", "|"),
    "quoted decimal commas": CLEAN.replace("1.5", '"1,5"').replace("-1234.25", '"-1234,25"'),
    "byte-order mark": "\ufeff" + CLEAN,
    "windows lines": CLEAN.replace("\n", "\r\n"),
    "old mac lines": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "title": "Sarcoma cohort, 2024\n\n" + CLEAN,
    "padded title": "Sarcoma cohort;;\nExported;today;\n;;\n" + EUROPEAN,
    "title with commas": "Sarcoma, two sites, 2024\n" + EUROPEAN,
    "sep line": "sep=;\n" + EUROPEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,\n  \n"),
    "header case": CLEAN.replace("id,site,size", " ID ,Site,SIZE"),
    "spaces": CLEAN.replace(',"', ', "').replace("1.5", " 1.5\xa0"),
    "separator ends each row": CLEAN.replace("\n", ",\n"),
    "separator ends each row but the header": CLEAN.replace("\n", ",\n").replace("size,", "size"),
    "row numbers": "".join(f"{i or ''},{line}\n" for i, line in enumerate(CLEAN.splitlines())),
}


@pytest.mark.parametrize("expect", [(), ("id",)])
@pytest.mark.parametrize("form", SAVED_AS)
def test_files_as_people_save_them_read_like_the_clean_one(read, form, expect):
    table = read(SAVED_AS[form], expect)
    assert_clean(table)
    assert table.numeric_columns()[-1] == table.find("size")
    assert len(table.columns) == 3


def test_gzipped_text_reads_like_plain(read):
    assert_clean(read(gzip.compress(EUROPEAN.encode()), name="t.CSV.GZ"))


def test_a_workbook_gives_the_sheet_with_the_expected_columns(read):
    content = workbook(notes=[["about", "this"], ["a", "b"]], data=[[], ["Title"], *ROWS])
    table = read(content, ["id"], "t.xlsx")
    assert_clean(table)
    assert table.rows == [4, 5, 6]


def test_a_workbooks_numbers_are_never_ambiguous_and_whole_ids_get_no_point(read):
    table = read(workbook(data=[["id", "x", "y"], [7, 1.234, "0,5"]]), name="t.xlsx")
    assert table.text("id") == ["7"]
    assert table.numbers(["x", "y"]).tolist() == [[1.234, 0.5]]


def test_two_sheets_that_fit_are_refused_unless_one_is_hidden(read):
    with pytest.raises(InputError, match="'train', 'test' could each be"):
        read(workbook(train=ROWS, test=ROWS), ["id"], "t.xlsx")
    assert_clean(read(workbook(["test"], train=ROWS, test=ROWS[:2]), ["id"], "t.xlsx"))


def test_rows_are_numbered_as_a_spreadsheet_shows_them(read):
    assert read('Title\n\nid,x\na,1\n\n"b\nc",2\nd,3\n', ["id"]).rows == [4, 6, 7]


def test_a_title_that_uses_a_columns_name_is_not_the_header(read):
    assert_clean(read("ID,cohort 7\n" + CLEAN, ["id"]))


def test_names_that_differ_only_in_case_need_their_exact_spelling(read):
    table = read("Id,ID\n0.5,p1\n", ["ID"])  # Id is a texture feature
    assert (table.text("Id"), table.text("ID")) == (["0.5"], ["p1"])
    assert table.find("absent") is None
    with pytest.raises(InputError, match="'id' could be the column 'Id' or 'ID'"):
        table.find("id")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("id,x\n", r"no rows below its header \(row 1\)"),
        ("id,x,x\na,1,2\n", "'x' 2 times, in columns 2, 3"),
        ("id,x\na,1\nb,1,5\n", "row 3 has 3 cells, but the header .* has 2.* quotation marks"),
        ("id,x,y\na,1,5,\nb,2,3\n", "row 2 has 4 cells"),
        ("id,x,y\na,1,2\nb,1\n", "row 3 has 2 cells, but the header .* has 3"),
        ("id,x\n1,a,5\n2,b,6\n", "row 2 has 3 cells"),
        ('id,x\na,"1\nb,2\n', "row 2 has a quotation mark"),
        ("id,x\na,1\nid,x\nb,2\n", "row 3 repeats the header"),
        ("id,x\na,1\nb,2\nTotal,3\n", r"row 4 \('Total'\) sums up"),
        ("Patient ID,x\na,1\n", "no column 'id'. The closest: 'Patient ID'"),
        (CLEAN.encode("cp1252"), "not UTF-8 text. Save it as"),
        (CLEAN.encode("utf-16"), "not UTF-8 text. Save it as"),
    ],
)
def test_a_faulty_file_gets_a_message_with_the_cause(read, content, message):
    with pytest.raises(InputError, match=f"table.csv: .*{message}"):
        read(content, ["id"])


@pytest.mark.parametrize(
    ("name", "content"), [("t.csv.gz", gzip.compress(CLEAN.encode())), ("t.xlsx", workbook(a=ROWS))]
)
def test_a_file_cut_short_is_refused(read, name, content):
    with pytest.raises(InputError, match="cut short"):
        read(content[:-30], name=name)


def test_a_missing_file_and_a_folder_are_named(tmp_path):
    with pytest.raises(InputError, match=r"gone\.csv: no such file"):
        read_table(tmp_path / "gone.csv")
    with pytest.raises(InputError, match="is a folder"):
        read_table(tmp_path)


def column(cells, separator):
    return f"id{separator}x\n" + "".join(f'p{separator}"{cell}"\n' for cell in cells)


@pytest.mark.parametrize(
    ("cells", "separator", "values"),
    [
        (["1.234", "2"], ",", [1.234, 2]),
        (["1,234", "0,5"], ";", [1.234, 0.5]),
        (["1.234", "0.5"], ";", [1.234, 0.5]),
        (["1,234", "1,234,567"], ",", [1234, 1234567]),
        (["1,234", "1,234.5"], ",", [1234, 1234.5]),
        (["1.234", "1.234,5"], ";", [1234, 1234.5]),
        (["1 234,5", "1\u202f234", "1'234.5"], ";", [1234.5, 1234, 1234.5]),
        (["−2,5", "1,5E-03", "+3"], "\t", [-2.5, 0.0015, 3]),
        (["1", "NA", "n/a", "--", "NaN", "#N/A"], ",", [1, *[np.nan] * 5]),
    ],
)
def test_numbers_are_read_as_meant(read, cells, separator, values):
    np.testing.assert_array_equal(read(column(cells, separator)).numbers(["x"])[:, 0], values)


@pytest.mark.parametrize(
    "content",
    [
        column(["1,234", "987"], ","),
        column(["1,234", "0.5"], "\t"),
        column(["1.234", "987"], ";"),
        column(["1.234", "0,5"], ";"),
        "id\tx\ty\np\t1.234\t0,5\n",
    ],
)
def test_a_number_that_could_be_a_thousand_or_one_is_refused(read, content):
    with pytest.raises(InputError, match=r"column 'x', row 2: '1.234' could mean 1234 or 1\.2340"):
        read(content).numbers(["x"])


def test_other_columns_settle_the_decimal_mark(read):
    assert read("id;x;y\np;1,234;0,5\n").numbers(["x"]).item() == 1.234


@pytest.mark.parametrize("text", ["big", "1_000", "inf", "1e999", "<5", "12%", "1,2,3"])
def test_text_among_numbers_is_named_by_column_and_row(read, text):
    table = read(column(["1", text, "2", text, "3"], ","))
    assert table.numeric_columns() == ["x"]
    with pytest.raises(InputError, match=r"'x', row 3: .* is not a number.*also row 5"):
        table.numbers(["x"])


def test_words_versions_dates_and_empty_columns_are_not_numeric(read):
    table = read('id,version,date,spacing,none,x\np,1.21.5,01.02.2024,"(3.0, 3.0)",NA,2\n')
    assert table.numeric_columns() == ["x"]


@pytest.mark.parametrize(("separator", "decimal"), [(",", "."), (";", ","), ("\t", ",")])
def test_random_tables_from_pandas_come_back_exactly(read, separator, decimal):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(700, 300)) * 10.0 ** rng.integers(-8, 20, 300)  # several blocks
    values[:, ::2] = values[:, ::2].round(3)
    values[rng.random(values.shape) < 0.05] = np.nan
    table = read(pd.DataFrame(values).add_prefix("f").to_csv(sep=separator, decimal=decimal))
    np.testing.assert_array_equal(table.numbers(table.numeric_columns()), values)


@pytest.mark.parametrize("unit", ["bytes", "rows", "columns", "cells"])
@pytest.mark.parametrize("name", ["t.csv", "t.csv.gz", "t.xlsx"])
def test_a_table_past_a_limit_is_refused(read, monkeypatch, name, unit):
    text = b"a,b,c\n" + b"1,2,3\n" * 99
    content = {"t.csv": text, "t.csv.gz": gzip.compress(text), "t.xlsx": workbook(a=ROWS)}[name]
    monkeypatch.setattr(sources, f"MAX_{unit.upper()}", 200 if unit == "bytes" else 2)
    with pytest.raises(InputError, match=f"above the limit of .* {unit}"):
        read(content, name=name)


def test_a_stray_cell_in_a_sheets_far_corner_is_refused_before_loading(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD9000"] = "x"
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(InputError, match="limit of 50,000,000 cells"):
        read_table(tmp_path / "t.xlsx")


def test_written_text_cannot_run_as_a_formula_and_numbers_stay_numbers():
    frame = pd.DataFrame({"=id": ["=1+1", "@a", "-a", " +a", "a;=1", "-5"], "x": -1.5, "n": -2})
    lines = format_table(frame).splitlines()
    firsts = ["'=id", "'=1+1", "'@a", "'-a", "' +a", '"a;=1"', "-5"]
    assert [line.split("\t")[0] for line in lines] == firsts
    assert all(line.endswith("\t-1.5\t-2") for line in lines[1:])


def test_missing_values_of_every_kind_are_written_as_empty_cells():
    frame = pd.DataFrame({"s": ["a", None], "f": np.float32([0.1, np.nan]), "o": [-1e-9, pd.NA]})
    frame["i"] = pd.array([1, None], dtype="Int64")
    assert format_table(frame) == "s\tf\to\ti\na\t0.1\t-1e-09\t1\n\t\t\t\n"


def test_our_own_tables_read_back_to_the_same_ids_and_numbers(tmp_path):
    rng = np.random.default_rng(1)
    ids = ["".join(rng.choice(list("=+-@'\"\t\n,;|é0e. "), 4)).strip() for _ in range(3000)]
    frame = pd.DataFrame({"id": ["007", "1e5", "NA", *ids], "-x": rng.normal(size=3003)})
    write_table(tmp_path / "t.tsv", frame)
    table = read_table(tmp_path / "t.tsv")
    assert table.text("id") == frame["id"].tolist()
    assert table.numbers(["-x"])[:, 0].tolist() == frame["-x"].tolist()
    assert [path.name for path in tmp_path.iterdir()] == ["t.tsv"]


def test_importing_the_reader_loads_no_heavy_library():
    code = "import sys, howsure.tables; print({'pandas', 'python_calamine'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_the_real_tables_read_unedited(shared):
    data = shared / "data"
    paths = [*data.glob("tables/*"), *data.glob("radmlbench/*"), data / "sarcoma/clinical.csv"]
    assert len(paths) == 11
    for path in paths:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as file:
            rows = list(csv.DictReader(file, skipinitialspace=True))
        table = read_table(path)
        names = table.numeric_columns()
        expected = [[float(row[n].replace("--", "") or "nan") for n in names] for row in rows]
        np.testing.assert_array_equal(table.numbers(names), expected)
        assert len(names) >= 0.4 * len(table.columns)


def test_a_cell_merged_down_a_column_stands_for_each_of_its_rows(tmp_path):
    book = openpyxl.Workbook()
    for row in (["Visits"], ["patient", "visit"], [], ["a", 1], [None, 2], [None, 3], ["b", 1]):
        book.active.append(row)
    for cell_range in ("A1:B1", "A2:A3", "B2:B3", "A4:A5"):
        book.active.merge_cells(cell_range)
    book.save(tmp_path / "visits.xlsx")
    assert read_table(tmp_path / "visits.xlsx").text("patient") == ["a", "a", "", "b"]
