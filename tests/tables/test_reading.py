"""Files as people save them read as a clean one does, or get a message that names the cause."""

import bz2
import datetime
import gzip
import io
import unicodedata

import polars as pl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from tests.sample_tables import HEADER, as_csv, changed, customers
from widemargin import read_table
from widemargin.tables import delimited, libsvm_text, reading, source

ROWS = customers(40)
CLEAN = as_csv(ROWS)
MOMENT = datetime.datetime(2020, 1, 2, 3, 4, 5)


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "table"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, **options)

    return read


def _money(form):
    return changed(ROWS, "income", lambda cell: cell and form(f"{float(cell):,.2f}"))


def _dated(form):
    return changed(ROWS, "joined", lambda cell: datetime.date.fromisoformat(cell).strftime(form))


def _gaps(marker):
    return as_csv(changed(ROWS, "income", lambda cell: cell or marker))


def _continental(cell):
    return cell.translate(str.maketrans(",.", ".,"))


def _workbook(**sheets):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"strings_to_numbers": True}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return file.getvalue()


FORMS = {
    "tabs": as_csv(ROWS, delimiter="\t"),
    "pipes": as_csv(ROWS, delimiter="|"),
    "semicolons": as_csv(ROWS, delimiter=";"),
    "decimal commas": as_csv(changed(ROWS, "income", _continental), delimiter=";"),
    "quoted decimal commas": as_csv(changed(ROWS, "income", _continental)),
    "thousands": as_csv(_money(str)),
    "continental thousands": as_csv(_money(_continental), delimiter=";"),
    "narrow spaces": as_csv(_money(lambda cell: cell.replace(",", "\u202f"))),
    "apostrophes": as_csv(_money(lambda cell: cell.replace(",", "'"))),
    "currency": as_csv(_money("${}".format)),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": as_csv(ROWS, delimiter="\t", lineterminator="\r\n").encode("utf-16"),
    "utf-16 without a bom": CLEAN.encode("utf-16-le"),
    "windows-1252": CLEAN.encode("cp1252"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line break": CLEAN.rstrip(),
    "titles": "Customers, by month\nExported on 3 May\n\n" + CLEAN,
    "padded titles": "Customers,,,,,,,\n,,,,,,,\n" + CLEAN,
    "comments": "# made, with, care, by, a, tool, we, like\n# today\n" + CLEAN,
    "a repeated header": as_csv([*ROWS[:9], ROWS[0], *ROWS[9:]]),
    "excel's separator line": "sep=;\n" + as_csv(ROWS, delimiter=";"),
    "empty rows": as_csv([*ROWS[:9], [], [""] * 8, *ROWS[9:], [""] * 8, []]),
    "padded cells": as_csv([[f"  {cell} " for cell in row] for row in ROWS]),
    "all quoted": as_csv(ROWS, quoting=1),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "NA": _gaps("NA"),
    "question marks": _gaps("?"),
    "dashes": _gaps("-"),
    "formula errors": _gaps("#DIV/0!"),
    "day first": as_csv(_dated("%d/%m/%Y")),
    "month first": as_csv(_dated("%m/%d/%y")),
    "dotted dates": as_csv(_dated("%d.%m.%Y")),
    "named months": as_csv(_dated("%b %d, %Y")),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2 of tabs": bz2.compress(as_csv(ROWS, delimiter="\t").encode()),
    "excel": _workbook(Data=ROWS),
    "excel with stray spaces": _workbook(Data=[*ROWS, *[[]] * 2000, [*[""] * 300, " "]]),
    "excel with titles and a cover": _workbook(Cover=[["Read me"]], Data=[["Title"], [], *ROWS]),
}


def test_a_clean_file(read):
    table = read(CLEAN)
    assert table.columns == HEADER
    assert table.dtypes[:5] == [pl.String, pl.Int64, pl.Float64, pl.String, pl.Date]
    assert table["income"].to_list() == [float(row[2]) if row[2] else None for row in ROWS[1:]]
    assert table["joined"].cast(pl.String).to_list() == [row[4] for row in ROWS[1:]]


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_table(read, form):
    assert_frame_equal(read(FORMS[form]), read(CLEAN))


@pytest.mark.parametrize("write", ["write_parquet", "write_ndjson", "write_json"])
def test_typed_formats(read, write):
    file = io.BytesIO()
    getattr(read(CLEAN), write)(file)
    assert_frame_equal(read(file.getvalue()), read(CLEAN))


def test_json_as_python_writes_it(read):
    table = read('{"a": NaN, "b": {"c": 1}}\r{"a": 2.5, "b": {"c": 2}, "d": "x"}\r')
    assert table.to_dicts() == [{"a": None, "b.c": 1, "d": None}, {"a": 2.5, "b.c": 2, "d": "x"}]


def test_numbers_lined_up_with_spaces(read):
    assert read("  1.5  2 10 a\n 12.5 30  4 b\n").rows() == [(1.5, 2, 10, "a"), (12.5, 30, 4, "b")]


@pytest.fixture
def _short_blocks(monkeypatch):
    """Make a file of some thousand bytes go the way of one of many megabytes."""
    monkeypatch.setattr(libsvm_text, "PIECE_BYTES", 1000)
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 1000)
    monkeypatch.setattr(reading, "_MOST_ALWAYS_STRIPPED", 0)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_long_file(read, request, form):
    expected = read(CLEAN)
    request.getfixturevalue("_short_blocks")
    assert_frame_equal(read(FORMS[form]), expected)


@pytest.mark.usefixtures("_short_blocks")
@pytest.mark.parametrize(
    ("usual", "late", "first", "last"),
    [
        ("7", "0.5", 7, 0.5),
        ("7", "NA", 7, None),
        ("7", " 8 ", 7, 8),
        ("7", "many", "7", "many"),
        ("0,5", "1.234,5", 0.5, 1234.5),
        ("1,25", "many", "1,25", "many"),
        ("", "late", None, "late"),
        ("2020-01-02", "25/01/20", datetime.date(2020, 1, 2), datetime.date(2020, 1, 25)),
        ("a", "é", "a", "é"),
        ("a", "b ", "a", "b"),
        ("2020-01-02T03:04:05Z", "2020-01-02T04:04:05+01:00", MOMENT, MOMENT),
        ("2020-01-02 03:04:05.000", "2020-01-02 3:04:05 am", MOMENT, MOMENT),
    ],
)
def test_a_column_that_changes_far_down(read, usual, late, first, last):
    table = read(("n;x\n" + f"1;{usual}\n" * 900 + f"1;{late}\n\n").encode("cp1252"))
    assert (table.height, table["x"][0], table["x"][-1]) == (901, first, last)


@pytest.mark.usefixtures("_short_blocks")
def test_a_short_row_far_down_is_named(read):
    with pytest.raises(ValueError, match="Line 902 has 1 cell,"):
        read("n,x\n" + '1,"a,b"\n' * 900 + "2\n3,c\n")


def test_a_file_with_no_header_loses_no_row(read):
    table = read(as_csv(ROWS[1:]))
    assert table.columns == [f"column {number}" for number in range(1, 9)]
    assert table.rows() == read(CLEAN).rows()


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1252", "€ €€€ Ærø à"),
        ("cp1252", "Orléans Sète Besançon"),
        ("cp1252", "bénin"),
        ("cp1252", "città"),
        ("cp1252", "£ ££ £££"),
        ("cp1252", "£ °C m² µg"),
        ("cp1251", "Москва Казань Тверь"),
        ("cp1253", "Αθήνα Πάτρα Βόλος"),
        ("cp1255", "ירושלים חיפה הכנסה"),
        ("cp1256", "مدينة القاهرة الدخل"),
        ("cp932", "東京 大阪 はい いいえ"),
        ("gb18030", "北京 上海 年龄 收入"),
        ("gb18030", "男 女"),
        ("cp949", "서울 부산 나이 아니오"),
    ],
)
def test_windows_code_pages(read, caplog, encoding, words):
    content = as_csv([["n", "word"], *enumerate(words.split() * 5)]).encode(encoding)
    assert read(content)["word"].to_list() == words.split() * 5
    assert encoding in caplog.text


@pytest.mark.parametrize("top", ["BM", "ID3", "MZ", "<meta charset=cp1251>", "# coding: cp1252"])
@pytest.mark.parametrize("word", ["é", "À", "€", "ł", "я", "東", "😀", "a\xa0b"])
@pytest.mark.parametrize("encoding", [None, "cp1251"])
def test_utf8_is_never_taken_for_a_code_page(read, top, word, encoding):
    table = read(f"{top},x\n" + "1,plain\n" * 300 + f"2,{word}\n", encoding=encoding)
    assert table["x"][-1] == word


def test_the_note_shows_words_that_another_latin_code_page_garbles(read, caplog):
    content = as_csv([["age", "city"], [1, "Berlin"], [2, "Wrocław"]]).encode("cp1250")
    read(content)
    assert "'Wroc³aw" in caplog.text
    assert read(content, encoding="cp1250")["city"][1] == "Wrocław"


def test_names_are_normalised(read):
    assert read(unicodedata.normalize("NFD", "café , a  b\n1,2\n")).columns == ["café", "a b"]


def test_codes_keep_their_digits(read):
    table = read("zip,card\n00123,1234567890123456789\n45678,1234567890123456788\n")
    assert table.row(0) == ("00123", "1234567890123456789")


def test_a_stray_quote_swallows_no_row(read):
    table = read('kind\ttext\na\t"Hi he said\nb\tfine\nc\t5" nails\n')
    assert table["kind"].to_list() == ["a", "b", "c"]


def test_a_row_of_totals_is_set_aside_with_a_note(read, caplog):
    table = read(as_csv([*ROWS, ["Total", "", "99999", *[""] * 5]]))
    assert "totals" in caplog.text
    assert_frame_equal(table, read(CLEAN))


SALES = [["North" if k < 8 else "South", 2 * k + 1, k % 5] for k in range(16)]


@pytest.mark.parametrize(
    "rows",
    [
        [*SALES, ["Total", 256, 30], ["Average", 16, 2]],
        [*SALES, ["Mean:", 16, 2], ["Sum", 256, 30]],
        [*SALES, ["", 256, 30]],
        [
            *SALES[:8],
            ["North Total", 64, 13],
            *SALES[8:],
            ["Subtotal", 192, 17],
            ["Total", 256, 30],
        ],
    ],
)
def test_other_rows_of_totals(read, rows):
    assert list(map(list, read(as_csv([["region", "a", "b"], *rows])).rows())) == SALES


@pytest.mark.parametrize("last", [["Average", 3, 1], ["Colgate Total", 3, 1], ["South", 255, 1]])
def test_rows_that_only_look_like_totals(read, last):
    assert read(as_csv([["region", "a", "b"], *SALES, last])).height == 17


def test_a_header_that_leaves_out_the_rows_names(read, caplog):
    table = read(as_csv([["region", "a", "b"], *([k + 1, *x] for k, x in enumerate(SALES))]))
    assert table.columns == ["column 1", "region", "a", "b"]
    assert "one name short" in caplog.text


def test_a_web_page_is_named_as_one(read):
    with pytest.raises(ValueError, match="web page"):
        read("<html><table>\n<tr><td>1</td></tr>\n</table></html>")


def test_a_merged_cell_stands_in_each_of_its_rows(read):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        sheet = book.add_worksheet()
        sheet.write_row("B3", ["region", "sales"])
        sheet.merge_range("B4:B5", "north")
        sheet.write("B6", "south")
        sheet.write_column("C4", [1, 2, 3])
    assert read(file.getvalue()).rows() == [("north", 1), ("north", 2), ("south", 3)]


@pytest.mark.parametrize("row", [1, 2, 30])
def test_a_remark_beside_the_table_does_not_hide_its_header(read, row):
    rows = [[*cells, "", "check this" * (at == row)] for at, cells in enumerate(ROWS)]
    for content in (as_csv(rows), _workbook(Data=[["Title"], *rows])):
        assert_frame_equal(read(content).select(HEADER), read(CLEAN))


def test_libsvm_data(read):
    assert read("1 1:0.5 3:2\n-1 2:1\n").rows() == [(1, 0.5, 0, 2), (-1, 0, 1, 0)]


@pytest.mark.parametrize(
    ("content", "option", "settings", "value"),
    [
        ("a;b\n1,234;x\n5,678;y\n", "--decimal", {"decimal": "comma"}, 1.234),
        ("a;b\n1.234;x\n5.678;y\n", "--decimal", {"decimal": "comma"}, 1234),
        ("a\tb\n1,234\tx\n5,678\ty\n", "--decimal", {"decimal": "point"}, 1234),
        (
            "a,b\n01/02/2024,x\n03/04/2024,y\n",
            "--dates",
            {"dates": "day-first"},
            datetime.date(2024, 2, 1),
        ),
        (_workbook(A=ROWS, B=[["a", "b"], [7, 8]]), "--sheet", {"sheet": "b"}, 7),
        ("a,a\nb,c\n", "--no-header", {"header": False}, "a"),
    ],
    ids=lambda value: value if isinstance(value, str) and value.startswith("--") else "",
)
def test_what_is_ambiguous_names_the_option_that_settles_it(read, content, option, settings, value):
    with pytest.raises(ValueError, match=option):
        read(content)
    assert read(content, **settings).item(0, 0) == value


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("\n \n", "empty"),
        (CLEAN + "C1,2,3\n" + as_csv(ROWS[1:3]), "Line 42 has 3 cells"),
        (CLEAN + "C1,2,3,4,5,6,7,8,9\n", "Line 42 has 9 cells"),
        (gzip.compress(CLEAN.encode())[:-20], "cut short"),
        (b"PAR1" + bytes(50), "cut short"),
        (_workbook(Data=ROWS)[:500], "not a workbook"),
        (bytes(range(256)) * 9, "not a table"),
        ('{"a": 1}\n{"a": \n', "Line 2 is not JSON"),
        ("," * source.MOST_COLUMNS + "a\n", "the limit is 200,000"),
    ],
    ids=lambda value: value if len(value) < 25 else "",
)
def test_what_cannot_be_read(read, content, cause):
    with pytest.raises(ValueError, match=cause):
        read(content)


_TEXTS = st.text('ab ,;"\n\té', max_size=8).map("x{}x".format)


@given(
    st.lists(st.tuples(st.integers(-999, 999), _TEXTS, st.floats(-1e9, 1e9)), min_size=1),
    st.sampled_from(",;\t"),
    st.integers(20, 200),
)
def test_cells_survive_wherever_the_blocks_end(tmp_path_factory, rows, delimiter, block_bytes):
    path = tmp_path_factory.getbasetemp() / "blocks.csv"
    rows = [(1, "first", 0.5), *rows]
    path.write_bytes(as_csv([("count", "text", "amount"), *rows], delimiter=delimiter).encode())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(libsvm_text, "PIECE_BYTES", block_bytes + 40)
        patch.setattr(delimited, "_BLOCK_BYTES", block_bytes + 40)
        assert read_table(path, delimiter=delimiter).rows() == rows


@pytest.mark.parametrize(
    ("name", "shape"),
    {
        "tables/AmesHousing.txt": (2930, 82),
        "tables/abalone.csv": (4177, 9),
        "tables/adult.data": (32561, 15),
        "tables/adult.test": (16281, 15),
        "tables/bank-additional.csv": (4119, 21),
        "tables/ex2data1.txt": (100, 3),
        "tables/german_credit.csv": (1000, 21),
        "tables/horse-colic.csv": (300, 28),
        "tables/mushrooms.csv": (8124, 23),
        "tables/penguins_raw.csv": (344, 17),
        "tables/svmguide3.t.csv": (41, 22),
        "tables/titanic.csv": (891, 12),
        "tables/winequality-red.csv": (1599, 12),
        "strings/SMSSpamCollection": (5574, 2),
        "strings/splice.data": (3190, 3),
    }.items(),
)
def test_public_tables_have_their_published_shapes(data_folder, name, shape):
    assert read_table(data_folder / name).shape == shape
