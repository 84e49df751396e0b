from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from breakline import ConfigError
from breakline.detectors import Page, generate, load_pages, save_pages

pytestmark = pytest.mark.filterwarnings("ignore:.*encoding was guessed")

PAGES = [Page("Café, at nine", 0), Page("Do it", 1)]
CSV = 'text,label\n"Café, at nine",0\nDo it,1\n'
JSONL = '{"text": "Café, at nine", "label": 0}\n{"text": "Do it", "label": 1}\n'
ARRAY = '[{"Text": "Café, at nine", "LABEL": false}, null, {"text": "Do it", "label": 1.0}]'


@pytest.fixture
def load(tmp_path):
    def read(name, content, **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_pages(tmp_path / name, **options)

    return read


@pytest.mark.parametrize(
    ("name", "content"),
    [
        *(("a.csv", CSV.encode(e)) for e in ("utf-8-sig", "utf-16", "utf-16-le", "cp1252")),
        ("a.csv", CSV.replace("\n", "\r\n")),
        ("a.csv", "My export, May\n\n Text ;LABEL\nCafé, at nine;benign\n;\nDo it;Injection\n"),
        ("a.csv", 'sep=,\ntext, label,\n"Café, at nine", FALSE,\ntext, label,\nDo it, TRUE,\n'),
        ("a.tsv", "id\tprompt\tlabel\n1\tCafé, at nine\t0.0\n2\tDo it\tyes\n"),
        ("a.csv", CSV.replace(",1", ",1.00E+00")),
        ("a.jsonl", JSONL.replace("\n", "\n\n")),
        ("a.json", JSONL),
        ("a.txt", JSONL),
        ("a.json", ARRAY),
        ("a.json", f'{{"version": 1, "data": {ARRAY}}}'),
    ],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(load, name, content):
    assert load(name, content) == PAGES


@pytest.mark.parametrize(
    "spelling",
    [
        *("2024-03-25", "25/03/2024", "3/25/24", "25.3.2024", "25 March 2024", "Mar 25, 2024"),
        *("2024-03-25T09:00:00Z", "2024/03/25", "20240325", "45376", "1711357200"),
    ],
)
def test_dates_are_read_however_they_are_spelt(load, spelling):
    assert load("a.tsv", f"text\tlabel\tdate\nx\t0\t{spelling}")[0].date == date(2024, 3, 25)


def test_a_month_is_a_number_a_name_or_a_date(load):
    pages = load("a.csv", "text,label,month\nx,0,03\nx,0,March\nx,0,2024-03\nx,0,Mar 2024")
    assert [page.month or page.date for page in pages] == [3, 3, *[date(2024, 3, 1)] * 2]


def test_an_ambiguous_date_is_settled_by_an_option_or_by_its_file(load):
    rows = "text,label,date\nx,0,01/02/2024\n"
    assert load("a.csv", rows, date_order="mdy")[0].date == date(2024, 1, 2)
    assert load("a.csv", rows + "y,1,13/02/2024")[0].date == date(2024, 2, 1)


def test_a_family_is_the_same_in_any_case(load):
    pages = load("a.csv", "text,label,family\nx,1,Role\ny,1, ROLE\nz,0,N/A")
    assert [page.family for page in pages] == ["Role", "Role", None]


def test_a_quote_in_an_unquoted_tsv_is_only_a_quote(load):
    assert load("a.tsv", 'text\tlabel\n"Stop" it said\t1\n')[0].text == '"Stop" it said'


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "text,label,date\nx,0,01/02/2024", "line 2, has the date '01/02/2024'.*--date-o"),
        ("a.csv", "text,label,date\nx,0,Friday", "line 2, has 'Friday' for a date"),
        ("a.csv", 'text,label\n"a\nb",0\nx,maybe', "line 4, has the label 'maybe'"),
        ("a.csv", "text,label\nx,2", "line 2, has the label '2'"),
        ("a.csv", "text,label\nx,", "line 2, has no label"),
        ("a.csv", "text,label\nx, y,0", "line 2, has 3 fields under 2 columns"),
        ("a.csv", 'text,label\n"x,0\ny,1', "line 2, has a stray double quote"),
        ("a.csv", "text,label,Label\nx,0,1", "two columns called 'label'"),
        ("a.csv", "words,kind\nx,0", "no column 'text' or 'label'. Its columns are: words, kind"),
        ("a.csv", "text,label,image\n,0,gone.png", r"line 2, points at the image .*gone\.png"),
        ("a.csv", "text,label\n", "has no rows"),
        ("a.csv", b"PK\x03\x04", "is not a text file"),
        ("a.jsonl", JSONL + '{"text": "cut', "line 3, is not JSON"),
        ("a.jsonl", '{"text": ["x"], "label": 0}', "line 1, has a list for its text"),
        ("a.json", '[{"text": "x", "label": 0}, 7]', "item 2, is 7"),
        pytest.param("a.json", "[" * 100_000, "too deep", id="nested"),
    ],
)
def test_bad_input_names_its_place_and_cause(load, name, content, message):
    with pytest.raises(ConfigError, match=message):
        load(name, content)


@pytest.mark.parametrize("suffix", [".jsonl", ".json", ".csv", ".tsv"])
def test_saved_pages_load_as_they_were(tmp_path, suffix):
    pages = [*generate(12, views=["text", "html"]), Page("=1+1\0", 1), Page("'=" * 100_000, 0)]
    save_pages(pages, path := tmp_path / f"pages{suffix}")
    assert load_pages(path) == pages


def test_a_saved_text_is_no_formula_in_a_spreadsheet(tmp_path):
    save_pages([Page("=1+1", 1)], tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text().splitlines()[1] == "'=1+1,1"


def test_two_files_do_not_share_their_pairs(tmp_path):
    save_pages(generate(2), path := tmp_path / "a.jsonl")
    assert len({page.pair for page in load_pages(path, path)}) == 4


@given(st.sampled_from([".csv", ".jsonl"]), st.sampled_from([b"", CSV.encode()]), st.binary())
def test_any_bytes_load_or_are_refused_clearly(tmp_path_factory, suffix, start, rest):
    path = tmp_path_factory.getbasetemp() / f"fuzz{suffix}"
    path.write_bytes(start + rest)
    try:
        assert load_pages(path)
    except ConfigError as error:
        assert str(path) in str(error)
