import bz2
import gzip
import lzma
import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

from widemargin.tables import libsvm_text
from widemargin.tables.libsvm_data import libsvm_blocks, parse_rows, read_libsvm
from widemargin.tables.libsvm_text import looks_like_libsvm

CLEAN = b"1 1:0.5 3:-2\n-1\n2.5 2:1e-3\n"
DENSE = [[0.5, 0, -2], [0, 0, 0], [0, 1e-3, 0]]
FORMS = {
    "clean": CLEAN,
    "untidy": b"\xef\xbb\xbf# a: b\r\n+1\tqid:7 1:.5\t3:-2. # 4:1\r\n\r\n -1\r\n25E-1 2: 0.001",
    "old mac": CLEAN.replace(b"\n", b"\r"),
    "utf-16": CLEAN.decode().encode("utf-16"),
    "gzip": gzip.compress(CLEAN),
    "bzip2": bz2.compress(CLEAN),
    "xz": lzma.compress(CLEAN),
}


@pytest.fixture
def saved(tmp_path):
    def save(content):
        (tmp_path / "data").write_bytes(content)
        return tmp_path / "data"

    return save


@pytest.mark.parametrize("piece_bytes", [5, 2**20])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_rows(form, piece_bytes, saved, monkeypatch):
    monkeypatch.setattr(libsvm_text, "PIECE_BYTES", piece_bytes)
    rows = read_libsvm(saved(FORMS[form]))
    assert rows.matrix().toarray().tolist() == DENSE
    assert rows.labels.tolist() == [1, -1, 2.5]
    assert rows.lines.tolist() == ([2, 4, 5] if form == "untidy" else [1, 2, 3])


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b"1 2:abc", "value in '2:abc' is not a finite number"),
        (b"1 2:nan", "not a finite number"),
        (b"1 2:1e", "not a finite number"),
        (b"1 2:", "not a finite number"),
        (b"1 2: 3:1", "not a finite number"),
        (b"1 2:0,5", "with a point"),
        (b"1 2:1e999", "too large"),
        (b"1e999 2:1", "too large"),
        (b"1 2:1 2:1", "index 2 is repeated"),
        (b"1 3:1 2:1", "after index 3"),
        (b"1 -2:1", "whole number"),
        (b"1 2:1 note", "index:value"),
        (b"1 qid:x 2:1", "whole number"),
        (b"1 99999999999999999999999:1", "above the limit"),
        (b"1,2 2:1", "one label a row"),
        (b"inf 2:1", "label 'inf'"),
        (b"2:1 3:1", "no label"),
        (b"\x1b[0m\xff", r"\\x1b"),
    ],
)
def test_an_error_gives_file_line_and_cause(line, cause, saved, monkeypatch):
    monkeypatch.setattr(libsvm_text, "PIECE_BYTES", 64)
    with pytest.raises(ValueError, match=f"data, line 301: .*{cause}"):
        read_libsvm(
            saved(
                CLEAN * 100 + line + b"\n" + CLEAN * 20 + b"later junk\n" * ("large" not in cause)
            )
        )


@pytest.mark.parametrize("form", ["gzip", "bzip2", "xz"])
def test_a_cut_archive_is_named(form, saved):
    with pytest.raises(ValueError, match="data is damaged or cut short"):
        read_libsvm(saved(FORMS[form][:-9]))


def test_a_file_with_no_rows_is_refused(saved):
    with pytest.raises(ValueError, match="no rows"):
        read_libsvm(saved(b"# nothing\n\n"))


def test_an_endless_line_is_refused(saved, monkeypatch):
    monkeypatch.setattr(libsvm_text, "MOST_LINE_BYTES", 2**20)
    with pytest.raises(ValueError, match="line of over 1 MB"):
        read_libsvm(saved(gzip.compress(bytes(2**22))))


def test_a_large_index_takes_no_memory(saved):
    read_libsvm(saved(CLEAN))
    tracemalloc.start()
    X = read_libsvm(saved(b"1 100000000:1\n")).matrix()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert X.shape == (1, 10**8)
    assert peak < 2**22


def test_test_rows_keep_the_training_base_and_width(saved):
    training = read_libsvm(saved(b"1 0:1 9:2\n"))
    assert (training.first_index, training.matrix().shape) == (0, (1, 10))
    with pytest.raises(ValueError, match="line 1: there is an index 0"):
        training.matrix(1, 10)
    test = read_libsvm(saved(b"1 1:3 7:4\n"))
    assert test.matrix(0, 10).toarray().tolist() == [[0, 3, 0, 0, 0, 0, 0, 4, 0, 0]]
    assert test.matrix(1, 2).toarray().tolist() == [[3, 0]]


def test_labels_may_be_left_out(saved):
    rows = read_libsvm(saved(b"1:2\n3 2:1\n"), needs_labels=False)
    np.testing.assert_array_equal(rows.labels, [np.nan, 3])
    assert rows.matrix().toarray().tolist() == [[2, 0], [0, 1]]


def test_blocks_and_whole_agree_with_scikit_learn(tmp_path, monkeypatch):
    monkeypatch.setattr(libsvm_text, "PIECE_BYTES", 1000)
    path, random = str(tmp_path / "data"), np.random.default_rng(0)
    made = sp.csr_matrix(random.normal(size=(500, 40)) * (random.random((500, 40)) < 0.2))
    dump_svmlight_file(made, random.normal(size=500), path, comment="a: b", query_id=range(500))
    X, y = load_svmlight_file(path)
    rows, blocks = read_libsvm(path), list(libsvm_blocks(path))
    assert (rows.matrix() != X).nnz == 0
    assert rows.labels.tolist() == y.tolist()
    assert len(blocks) > 1
    assert (sp.vstack([block.matrix(0, 40) for block in blocks]) != X).nnz == 0


def test_numbers_are_read_exactly():
    random = np.random.default_rng(0)
    values = random.integers(0, 0x7FEF << 48, 3000).view(np.float64).tolist()
    values += random.normal(size=3000).tolist()
    words = [format(value, form) for value in values for form in ("", ".17g", "g", ".25e", ".9f")]
    words += [
        "9007199254740993",
        "9007199254740993.0000000001",
        "4.9e-324",
        "1e-999",
        "0e999",
        "1e23",
    ]
    rows = parse_rows(["".join(f"{word} 1:{word}\n" for word in words).encode()], "text", 1)
    assert rows.values.tolist() == rows.labels.tolist() == list(map(float, words))


def plain_parse(text):
    rows = []
    for line in text.splitlines():
        if words := line.partition(b"#")[0].replace(b":", b": ").split():
            del words[1 : 3 if words[1:2] == [b"qid:"] else 1]
            entries = zip(words[1::2], words[2::2], strict=True)
            rows.append((float(words[0]), {int(i[:-1]): float(value) for i, value in entries}))
    return rows


SCRAPS = [
    b" ",
    b"\n",
    b"1",
    b" 2:",
    b" 30:",
    b"5",
    b"\r",
    b"#",
    b":",
    b".",
    b"-",
    b"e",
    b"qid:",
    b"\0",
]


@settings(max_examples=400)
@given(st.lists(st.sampled_from(SCRAPS), max_size=12))
def test_any_text_is_read_rightly_or_refused(scraps):
    text = b"1" + b"".join(scraps) + b"\n"
    try:
        rows = parse_rows([text], "text", 1)
    except ValueError as error:
        refusal = str(error)
    else:
        entries = list(zip(rows.indices.tolist(), rows.values.tolist(), strict=True))
        spans = map(slice, rows.indptr[:-1], rows.indptr[1:])
        found = [(label, dict(entries[s])) for label, s in zip(rows.labels, spans, strict=True)]
        assert found == plain_parse(text)
        return
    assert refusal.startswith("text, line ")


@pytest.mark.parametrize(
    ("head", "expected"),
    [
        (CLEAN, True),
        (FORMS["untidy"], True),
        (b"-1\n1 2:3", True),
        (b"1:0.5 2:3\n", True),
        (b"a,b\n1,2\n", False),
        (b"id time\n1 12:30\n", False),
        (b"1 12:30:05\n", False),
        (b"12:30,5\n", False),
        (b"1 2 3\n", False),
    ],
)
def test_libsvm_text_is_told_from_tables(head, expected):
    assert looks_like_libsvm(head) == expected
