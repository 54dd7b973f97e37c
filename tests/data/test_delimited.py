"""A CSV file as people save it reads as the clean file does, or is refused with the cause."""

import bz2
import gzip
import re

import numpy as np
import pytest

from kernels.errors import InputError
from tests.data.support import features, loaded, written

CLEAN = """height,weight,colour,label
1234.5,0.25,red,yes
150.25,-1.5,dark blue,no
160,2,red,yes
170.125,3.5,dark blue,no
180,-4,red,no
190.5,5,red,yes
"""
X = np.array(
    [
        [1234.5, 0.25, 0, 1],
        [150.25, -1.5, 1, 0],
        [160, 2, 0, 1],
        [170.125, 3.5, 1, 0],
        [180, -4, 0, 1],
        [190.5, 5, 0, 1],
    ]
)
Y = [1, 0, 1, 0, 0, 1]
LINES = CLEAN.splitlines()
BODY = "\n".join(LINES[1:]) + "\n"
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def numbered(first_name, start=0):
    return "\n".join(f"{start + row - 1 if row else first_name},{line}" for row, line in enumerate(LINES))


SAME = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "aligned by spaces": CLEAN.replace("dark blue", '"dark blue"').replace(",", "   ").replace("\n", " \n "),
    "decimal commas": EUROPEAN,
    "decimal commas, no header": EUROPEAN.split("\n", 1)[1],
    "quoted decimal commas": re.sub(r"(-?\d+)\.(\d+)", r'"\1,\2"', CLEAN),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "thousands points": EUROPEAN.replace("1234,5", "1.234,5"),
    "thousands spaces": EUROPEAN.replace("1234,5", "1\u00a0234,5"),
    "typographic minus": CLEAN.replace("-", "−"),
    "byte-order mark": "\ufeff" + CLEAN,
    "byte-order mark, no header": "\ufeff" + BODY,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no header": BODY,
    "title": "Measurements of May\n\n" + CLEAN,
    "title, no header": "Measurements of May\n" + BODY,
    "padded title": "Measurements,,,\nExported,2024-05-01,,\n,,,\n" + CLEAN,
    "group names": "size,size,look,result\n" + CLEAN,
    "separator line": "sep=;\n" + EUROPEAN,
    "NumPy's header": "# " + CLEAN,
    "empty rows": CLEAN.replace("160,", "\n,,,\n  \n160,") + ",,,\n\n",
    "spaces after commas": CLEAN.replace(",", ", "),
    "spaces before quotes": CLEAN.replace("dark blue", '"dark, blue"').replace(",", ", "),
    "all quoted": "\n".join('"' + line.replace(",", '","') + '"' for line in LINES),
    "trailing commas": CLEAN.replace("\n", ",\n"),
    "trailing commas below the header": LINES[0] + "\n" + BODY.replace("\n", ",\n"),
    "capitals": CLEAN.upper(),
    "mixed case": CLEAN.replace("2,red,yes", "2,Red,YES"),
    "unnamed row numbers": numbered(""),
    "row numbers read back by pandas": numbered("Unnamed: 0"),
    "named row numbers": numbered("ID", 1),
    "row numbers, no header": numbered("", 1).split("\n", 1)[1],
    "R's row names": numbered("", 1)[1:].replace(",", "\t"),
    "numbered columns": "0,1,2,3\n" + BODY,
    "numbered columns and a label": "1,2,3,class\n" + BODY,
    "a title with commas": "Sizes, weights, colours, labels\n\n" + CLEAN,
    "a row without a label": CLEAN + "1,2,red,\n",
}


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_a_variant_reads_as_the_clean_file(tmp_path, text):
    dataset = loaded(written(tmp_path, text))
    np.testing.assert_array_equal(features(dataset), X)
    assert dataset.y.tolist() == Y
    assert [name.lower() for name in dataset.class_names] == ["no", "yes"]


@pytest.mark.parametrize(("name", "pack"), [("a.csv.gz", gzip.compress), ("A.CSV.BZ2", bz2.compress)])
def test_compressed_files(tmp_path, name, pack):
    np.testing.assert_array_equal(features(loaded(written(tmp_path, pack(CLEAN.encode()), name))), X)
    with pytest.raises(InputError, match="cannot be read"):
        loaded(written(tmp_path, pack(CLEAN.encode())[:-9], name))


REFUSED = {
    "a stray word": (
        CLEAN.replace("160", "tall"),
        r"column 'height', row 3 \(line 4\): 'tall' is not a number",
    ),
    "a stray word below empty rows": ("Title\n\n" + CLEAN.replace("160", "\n,,,\ntall"), r"row 3 \(line 8\)"),
    "a stray word in the first row": (
        BODY.replace("1234.5", "tall"),
        r"column 'x0', row 1 \(line 1\): 'tall'",
    ),
    "a stray word in the label": ("a,y\n1,0\n2,1\n3,o\n4,1\n", r"column 'y', row 3 .* 'o' is not a number"),
    "units": (re.sub(r"(?m)^([\d.]+)", r"\1 cm", CLEAN), "'1234.5 cm' is not a number"),
    "a row of units": (CLEAN.replace("label\n", "label\ncm,kg,,\n"), "'cm' is not a number"),
    "infinity": (CLEAN.replace("3.5", "-inf"), r"column 'weight', row 4 \(line 5\): -inf is infinite"),
    "overflow": (CLEAN.replace("3.5", "1e999"), "is infinite"),
    "an infinite label": ("a,y\n1,0.5\n2,inf\n3,2\n", "column 'y', row 2.*infinite"),
    "one class": (CLEAN.replace("no", "yes"), "single class.*'yes' in every row"),
    "no labels": (re.sub("yes|no", "", CLEAN), "'label' has no values"),
    "nothing": ("", "is empty"),
    "blank lines": ("\n \n", "is empty"),
    "only a header": (LINES[0], "no rows of data"),
    "a short row": (CLEAN.replace("160,2,", "160,"), r"line 4 has 3 cell\(s\), where the rows have 4"),
    "a short first row": (BODY.replace("0.25,red,yes", "0.25", 1), "line 1 has 2 cell"),
    "bare decimal commas": ("a,b,y\n1,5,2,5,yes\n3,5,4,5,no\n5,5,6,5,no\n", "line 1 has 3 cell"),
    "decimals or thousands": (
        "a;y\n1,234;p\n2,345;q\n",
        "'1,234' may mark decimals or thousands.*data.decimal",
    ),
    "local dates": ("day,y\n01/02/2024,p\n03/04/2024,q\n", "'01/02/2024' is not a date written as"),
    "codes in two cases": ("gene,y\nAA,p\nAa,q\naa,p\n", "data.letter_case"),
    "totals": ("who,a,y\nAl,1,2.5\nBo,2,3.5\nCy,3,1\nTotal,6,7\n", "row of totals"),
    "bare totals": ("a,b,y\n1,1,2.5\n2,2,3.5\n3,3,1\n6,6,7\n", r"row 4 \(line 5\) is a row of totals"),
    "an open quote": (CLEAN.replace("2,red,yes", '2,red,"yes'), "from line 4.*never closed"),
    "a header of numbers": ("400.5,410.5,kind\n" + "1.5,2,p\n3,4,q\n" * 6, "'kind'.*data.header=true"),
    "another encoding": (CLEAN.replace("red", "café").encode("cp1252"), "data.encoding"),
    "one column": ("a\n1\n2\n3\n", "no input columns"),
}


@pytest.mark.parametrize(("content", "message"), REFUSED.values(), ids=REFUSED)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        loaded(written(tmp_path, content))


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("a;y\n1,234;p\n2,345;q\n", {"decimal": "comma"}, [[1.234], [2.345]]),
        ("a;y\n1,234;p\n2,345;q\n", {"decimal": "point"}, [[1234], [2345]]),
        ("a;b;y\n1,234;0,5;p\n2,345;1;q\n", {}, [[1.234, 0.5], [2.345, 1]]),
        ("a;b;y\n1.234;0,5;p\n2.345;1;q\n", {}, [[1234, 0.5], [2345, 1]]),
        ("g,y\nAA,p\nAa,q\naa,p\n", {"letter_case": "keep"}, np.eye(3)),
        ("g,y\nA,p\na,q\nb,p\n", {"letter_case": "ignore"}, [[1, 0], [1, 0], [0, 1]]),
        ("doors,y\n2,p\n4,q\n5more,p\n", {"categorical": "doors"}, np.eye(3)),
        (",,p\n1,2,q\n3,4,p\n5,6,q\n", {}, [[3, 4], [1, 2], [3, 4], [5, 6]]),
        ("a,b,y\n0,0,0\n0,1,0\n1,0,1\n1,1,1\n", {}, [[0, 0], [0, 1], [1, 0], [1, 1]]),
        ("7,9\n1,0\n2,1\n", {"header": True}, [[1], [2]]),
        ("a,y\n1.5,é\n2,è\n".encode("utf-16"), {"encoding": "utf-16"}, [[1.5], [2]]),
        ("day,ok,y\n1970-01-03,TRUE,p\n1970-02-01,false,q\n", {}, [[2, 1], [31, 0]]),
        ("a,y\n1,p\n ?,q\nN/A,p\n5,q\n", {}, [[1], [3], [3], [5]]),
        ("a,c,y\n1,u,p\n,?,q\n5,v,q\n", {"missing": "zero"}, [[1, 1, 0], [0, 0, 0], [5, 0, 1]]),
        ('note,y\n"two\nlines",p\none,q\n', {}, [[0, 1], [1, 0]]),
    ],
)
def test_values(tmp_path, content, options, expected):
    dataset = loaded(written(tmp_path, content), **options)
    np.testing.assert_array_equal(features(dataset, **options), expected)


def test_a_stray_word_is_found_far_below_the_rows_that_decide_the_layout(tmp_path):
    rows = [f"{row * 0.37},{row % 2}" for row in range(9000)]
    rows[8765] = "oops,1"
    with pytest.raises(InputError, match=r"'a', row 8,766 \(line 8,767\): 'oops'"):
        loaded(written(tmp_path, "a,y\n" + "\n".join(rows)))


def test_a_table_of_words_only(tmp_path):
    body = "".join(f"{'pe'[row % 2]},{'xyz'[row % 3]},{'klmn'[row % 4]}\n" for row in range(12))
    for text in (body, "class,cap,stem\n" + body):
        dataset = loaded(written(tmp_path, text))
        assert (dataset.rows, dataset.features, dataset.class_names) == (12, 7, ["e", "p"])


def test_a_row_of_ten_megabytes_is_read(tmp_path):
    def row(at):
        return f"{at}.5," + f"{'w' * (100_000 if at == 300 else 1)}," * 100 + f"{at % 2}\n"

    dataset = loaded(written(tmp_path, "".join(map(row, range(400)))), features=("x0",))
    assert dataset.inputs.numbers[:, 0].tolist() == [at + 0.5 for at in range(400)]
