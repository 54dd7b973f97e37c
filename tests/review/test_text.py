import html
import shlex
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from rich.console import Console

from pipeline.review.terminal import show
from pipeline.review.text import percent, printable, shortened, shown
from pipeline.tracking.content import description, markdown_text
from tests.review.folders import HOSTILE, sweep_folder


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (None, "–"),
        (True, "true"),
        (20000, "20,000"),
        (0.123456, "0.1235"),
        (1e-5, "1e-5"),
        (2.5e20, "2.5e20"),
    ],
)
def test_values_are_written_plainly(value, text):
    assert shown(value) == text


def test_a_number_short_of_digits_is_not_written_as_a_power():
    assert [shown(value, 2) for value in (204.3, 99.7, 12.3)] == ["204", "100", "12"]


def test_a_confidence_short_of_certainty_is_not_written_as_100_percent():
    assert [percent(share) for share in (0.9, 0.95, 0.9999999)] == ["90%", "95%", "99.99999%"]


def test_long_names_keep_both_ends():
    assert shortened("blood pressure of patient 17", 12) == "blood p…t 17"


@given(st.lists(st.sampled_from([*HOSTILE.split(), *"*_`#<>[]()&|~\\!-\n", "1.", "&amp;"])).map("".join))
def test_any_text_renders_as_itself_in_markdown(text):
    page = MarkdownIt().enable(["table", "strikethrough"]).render(markdown_text(text))
    inside = page.removeprefix("<p>").removesuffix("</p>\n")
    assert "<" not in inside and html.unescape(inside).split() == printable(text).split()


def test_a_description_fits_in_a_tag_and_keeps_the_command_as_code():
    summary = {
        "kind": "sweep",
        "answer": "語<" * 900,
        "command": "x\n# ``` " * 900,
        "notes": ["*" * 300] * 50,
    }
    text = description(summary, 50, 100)
    assert len(text) <= 8000
    assert MarkdownIt().render(text).count("<pre>") == 1 and "<h1>" not in MarkdownIt().render(text)


def test_a_long_command_is_continued_between_its_words():
    words = ["paclab", "sweep", *(f'data.path=it\'s a "long"  name {index}' for index in range(9))]
    text = description({"kind": "sweep", "command": shlex.join(words)})
    (block,) = (token.content for token in MarkdownIt().parse(text) if token.type == "code_block")
    assert block.count("\n") > 2
    assert subprocess.check_output(["sh", "-c", f"printf '%s\\n' {block}"], text=True).splitlines() == words


def test_the_terminal_shows_the_best_rows_and_obeys_no_markup(tmp_path):
    console = Console(record=True, width=200)
    show(sweep_folder(tmp_path, text=HOSTILE), console)
    lines = console.export_text().strip().splitlines()
    assert lines[2].split() == ["1", "sgd", "lr=0.1", "l2=0.001", "0.1000", "10", "max_epochs"]
    assert lines[11].split()[:2] == ["21", "perceptron"]
    assert lines[12] == "… and 15 more in results.csv"
    assert "[b]red[/b]" in lines[-1] and "\\x1b[31m" in lines[-1] and "\x1b" not in lines[-1]
