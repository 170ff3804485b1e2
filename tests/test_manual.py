"""The pages on specs, commands and Python are true of the code."""

import os
import re
import runpy
from pathlib import Path

import pytest
from workspace import run_command, workspace, write_file  # noqa: F401 (a fixture)

from powerpost.cli import cli
from powerpost.model.expression import FUNCTIONS
from powerpost.themes import COLOR_ROLES

DOCS = Path(__file__).parent.parent / "docs"
PAGES = [*DOCS.parent.glob("*.md"), *DOCS.glob("*.md")]


def read_page(page):
    return (DOCS / page).read_text(encoding="utf-8")


def extract_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", read_page(page), re.MULTILINE | re.DOTALL)


def write_specs(page):
    """Each begins with its path, in a comment."""
    for block in extract_blocks(page, "toml"):
        write_file(block.partition("\n")[0].removeprefix("# "), block)


def test_the_spec_reference_is_up_to_date():
    assert runpy.run_path(DOCS / "reference.py")["build_page"]() == read_page("spec.md"), "run `make docs`"


@pytest.mark.parametrize("example", extract_blocks("spec.md", "toml"), ids=lambda example: example.split()[0])
def test_each_example_of_the_reference_is_valid_over_the_first(example):
    write_file("_first.toml", extract_blocks("spec.md", "toml")[0])
    assert (
        run_command("check", write_file("s.toml", 'extends = "_first.toml"\n' + example)).output
        == "ok s.toml\n"
    )


def test_the_commands_print_what_their_page_shows():
    def remove_timings(text):
        return re.sub(r"\([\d.]+ s\)", "", text).replace(os.sep, "/")

    write_specs("commands.md")
    examples = "".join(extract_blocks("commands.md", "console")).split("$ powerpost ")[1:]
    assert examples
    for example in examples:
        command, _, expected = example.partition("\n")
        assert remove_timings(run_command(*command.split()).output) == remove_timings(expected)


@pytest.mark.parametrize("command", ["render", "summary", "check", "clean"])
def test_every_option_is_described(command):
    section = read_page("commands.md").split(f"## `{command}`")[1].split("\n## ")[0]
    options = {name for each in cli.commands[command].params for name in each.opts if name[0] == "-"}
    assert set(re.findall(r"`(--?[a-z]+)", section)) == options


def test_the_python_examples_run():
    runpy.run_path(write_file("examples.py", "".join(extract_blocks("python.md", "python"))))
    assert {"waits.svg", "waits.gif", "marked.png"} <= {path.name for path in Path().iterdir()}


@pytest.mark.parametrize(("page", "names"), [("models.md", FUNCTIONS), ("styling.md", COLOR_ROLES)])
def test_every_function_and_theme_color_is_listed(page, names):
    assert [name for name in names if f"`{name}`" not in read_page(page)] == []


def read_prose(path):
    return re.sub(r"^```.*?^```", "", path.read_text(encoding="utf-8"), flags=re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_and_anchors_resolve(page):
    for link in re.findall(r'(?:\]\(|<a href="|<img src=")(?!https:)([^)"]+)', read_prose(page)):
        name, _, anchor = link.partition("#")
        target = page.parent / (name or page.name)
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", read_prose(target).lower(), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings}, link


def test_every_image_is_used():
    text = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    assert [path.name for path in DOCS.glob("images/[!.]*") if f"images/{path.name}" not in text] == []
