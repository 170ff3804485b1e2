"""Headers, notes, summary rows and missing values are never read as observations."""

import pytest
from table_reading import collect_errors, read_dataset, read_values

MASSES = [12.1, 11.8, 12.6, 12.3, 11.9]
COLUMN = "".join(f"{mass}\n" for mass in MASSES)
LABELED = "".join(f"s{index},{mass}\n" for index, mass in enumerate(MASSES))
PAIRS = "".join(f"{index + 0.5},{mass}\n" for index, mass in enumerate(MASSES))


@pytest.mark.parametrize(
    ("text", "column", "first_value"),
    [
        ("0\n" + COLUMN, None, 0),
        ("2024\n" + COLUMN, None, 2024),
        ("site,2024\n" + LABELED, None, 2024),
        ("Survey of sites\n\nsite,2024\n" + LABELED, None, 2024),
        ("0,1\n" + PAIRS, 2, 1),
        ("2023,2024\n" + PAIRS, 2, 2024),
        ("2023.0,2024.0\n" + PAIRS, 2, 2024),
        ("1,2,3\n" + "".join(f"0.5,0.5,{mass}\n" for mass in MASSES), 3, 3),
        ("dose,10\n" + PAIRS, 2, 10),
    ],
)
def test_header_key_settles_a_numeric_first_row(text, column, first_value):
    [diagnostic] = collect_errors(text, column)
    assert diagnostic.key == ("data", "header")
    assert f"line {text.count('\n') - 5} " in diagnostic.message
    assert read_values(text, column, header=True) == MASSES
    assert read_values(text, column, header=False) == [first_value, *MASSES]


@pytest.mark.parametrize("values", [[0, 1, 1, 0], [2001, 2002, 2004], [1950, 3200, 2400], [7, 1.5, 2.5]])
def test_plausible_first_value_is_data(values):
    assert read_values("\n".join(map(str, values))) == values


@pytest.mark.parametrize(
    "text",
    [
        "mass\n" + COLUMN + "60.7\n",
        "mass\n" + COLUMN + "61\n",
        "mass\n" + COLUMN + "12.14\n",
        "mass\n" + COLUMN + "60.7\n12.14\n",
        "site,mass\n" + LABELED + ",12.14\n",
        "site,mass\n" + LABELED + ",12.1\n,0.3\n",
        "site,mass\n" + LABELED + "Sample mean,12.1\n",
        *(
            f"site,mass\n{LABELED}{row}\n"
            for row in ["Total mass,60.7", "Mean (g),12.1", "SD,0.3", "Std. dev.,0.3", "Max,12.6", "n,5"]
        ),
        "site,mass\n" + LABELED + "North total,60.7\n",
    ],
)
def test_summary_row_is_an_error_unless_excluded(text):
    [diagnostic] = collect_errors(text)
    assert diagnostic.line == 7
    assert "`n = 5`" in diagnostic.message
    assert read_values(text, n=5) == MASSES


@pytest.mark.parametrize("label", ["SD", "Total Recall", "Mean Girls", "All Is Lost", "Max"])
def test_name_that_resembles_a_statistic_is_data(label):
    assert read_values(f"name,x\na,1\n{label},2.5\nc,8\n") == [1, 2.5, 8]


@pytest.mark.parametrize("values", [[1, 3, 2, 2], [1.5, 2.5, 3.5, 2.5], [1, 2, 4, 7, 11], [55, 70, 99, 62]])
def test_coincidence_is_data(values):
    assert read_values("\n".join(map(str, ["x", *values]))) == values


def test_unlabeled_total_above_the_rows_is_an_error():
    assert collect_errors("site,mass\n,60.7\n" + LABELED)[0].line == 2


def test_years_above_similar_numbers():
    text = "site,2015,2020\na,1500,2600\nb,900,1700\nc,2300,800\n"
    assert collect_errors(text, 3)[0].key == ("data", "header")
    assert read_values(text, 2020, header=True) == [2600, 1700, 800]


def test_missing_first_value_is_not_a_unit():
    assert read_dataset("x\nN/A\n1\n2\n").skipped == 1


def test_explicit_size_keeps_a_value_that_equals_the_sum():
    assert read_values("x\n1\n2\n4\n7\n", n=4) == [1, 2, 4, 7]


@pytest.mark.parametrize("code", [-99, -99.99, -999, -9999, 9999, -9.99, -9999999, 1e20])
def test_missing_key_settles_a_conventional_code(code):
    text = f"# Monthly level\n1 310.0\n2 311.0\n3 {code}\n4 312.0\n5 313.0\n"
    [diagnostic] = collect_errors(text, 2)
    assert diagnostic.key == ("data", "missing")
    assert f"`{code}` on line 4" in diagnostic.message
    dataset = read_dataset(text, 2, missing=[code])
    assert (dataset.size, dataset.x.mean(), dataset.skipped) == (4, 311.5, 1)
    assert read_values(text, 2, missing=[])[2] == code


def test_missing_code_is_found_in_covariates_and_filters_but_not_among_similar_values():
    text = "x,y\n1,2\n-999,3\n2,4\n"
    assert collect_errors(text, "y", x="x")[0].key == ("data", "missing")
    assert collect_errors(text, "y", where="x > 0")[0].key == ("data", "missing")
    assert read_values("x\n-120\n-99\n-80\n") == [-120, -99, -80]


@pytest.mark.parametrize(
    ("text", "keys", "skipped"),
    [
        ("Anomalies\nYear,Jan,x\n2001,-.12,1\n2002,.05,2\n2003,.21,4\n2004,.33,***\n", {}, 1),
        ("id,x\na,n.d.\nb,1\nc,2\nd,N.D.\ne,4\n", {"missing": ["n.d."]}, 2),
        (
            "%Notes, 2024\n%(1) time\n\n 1.9e+003 1.0e+000\n 1.901e+003 2\n%x\n 1.902e+003 4\n",
            {"column": 2},
            0,
        ),
        ('"Notes   "\n Yr, Mn, x\n , , [ppm]\n2001, 01, 1\n2001, 02, 2\n2001, 03, 4\n', {}, 0),
        ("id,x,y\n,-,-\na,1,1\nb,2,1\nc,４．０,1\n", {}, 0),
        ("```csv\nid,x\na,1\nb,2\nc,4\n```\n", {}, 0),
        ("yr,x,y\n,,adjusted\n,[ppm],[ppm]\n1958,1,5\n1959,2,6\n1960,4,7\n", {}, 0),
        ("x\nkg\n1\n2\n4\n", {}, 0),
        ("time,x\nseconds,furlongs\n5,1\n6,2\n7,4\n", {}, 0),
        ("| id | x |\n|---|---|\n| a | 1 |\n| b | 2 |\n| c | 4 |\n", {}, 0),
        (
            "  Index by month\n\nYear x Feb\n2001 1 5\n2002 2 6\n\n"
            "Year x Feb\n2003 4 7\nYear x Feb\n\nScale by 0.01 for degrees.\n",
            {},
            0,
        ),
        ("id,x\n,kg\na,1\nb,2\nid,x\n,kg\nc,4\n", {}, 0),
        ("id,x\na,1\nb,2\nc,4\nSource: Smith, 2020\n", {}, 0),
        ("id,x\na,1\nb,2\nc,4\n,\nChecked in June 2024,\nPreliminary,\n", {}, 0),
        ("id;x\na;1\nb;2\nc;4\n* estimated\n", {}, 0),
        ("x\n1\n2\n4\nMeasured in the field\n", {}, 0),
        ("id,x\na,1\nb,NA\nc,2\nd,4\ne,To be predicted\nf,1,2,3\n", {"n": 3}, 1),
        ("id,x\na,1\nb,lost\nc,2\nd,4\n", {"where": "id != 'b'"}, 0),
        ("9,9\nx,y\n8,8\nid,x\na,1\nb,2\nc,4\n", {"skip_rows": 3}, 0),
    ],
)
def test_rows_that_are_not_records_are_ignored(text, keys, skipped):
    dataset = read_dataset(text, **{"column": "x"} | keys)
    assert (dataset.x.tolist(), dataset.skipped) == ([1, 2, 4], skipped)


@pytest.mark.parametrize(
    "text",
    [
        "x\n1\n2\nabc\n",
        "x\n1\n2\n12 kg or more\n",
        "id,x\na,1\nb,2\nc,see the notes\n",
        "id x\na 1\nb 2\nred oak 3\n",
    ],
)
def test_malformed_last_record_is_not_a_note(text):
    assert collect_errors(text)[0].line == 4


@pytest.mark.parametrize("text", ["mass\n", "site,mass\n", "Survey of sites\n\nsite,mass\n"])
def test_header_without_rows(text):
    assert "no rows" in collect_errors(text)[0].message


def test_source_describes_what_was_read():
    assert read_dataset("Title\n\nid,mass\na,3\nb,\nc,-1\n").source == {
        "file": "data.csv",
        "sheet": None,
        "column": "mass",
        "group": None,
        "rows_used": 2,
        "rows_skipped": 1,
        "lines": [4, 6],
        "range": [-1, 3],
    }


@pytest.mark.parametrize("values", [[1830, 2210, 1975], [1987, 2011, 2003], [1500, 300, 1200]])
def test_a_lone_year_above_similar_integers_is_ambiguous(values):
    text = "\n".join(map(str, [2024, *values]))
    [error] = collect_errors(text)
    assert error.key == ("data", "header")
    assert "`2024` on line 1" in error.message
    assert read_values(text, header=True) == values
    assert read_values(text, header=False) == [2024, *values]
