"""Finding a post's markers, and changing nothing else."""

from pathlib import Path

import pytest

from powerpost.errors import PowerpostError
from powerpost.publish.post import Post

OPEN, CLOSE = "<!-- powerpost: coin -->", "<!-- /powerpost -->"
PAIR = f"{OPEN}\n{CLOSE}\n"
TEX_PAIR = "% powerpost: coin\n% /powerpost\n"


def find_names(text, file="post.md"):
    return [region.name for region in Post(Path(file), text).find_regions()]


@pytest.mark.parametrize(
    "text",
    [
        PAIR,
        f"{OPEN}{CLOSE}",
        "<!--powerpost:coin-->\n<!--/powerpost-->",
        "<!--  PowerPost :\tcoin  -->  \n<!--\xa0/powerpost\xa0-->",
        f"A paragraph.\n{PAIR}",
        f"---\ntitle: A\n---\n{PAIR}",
        f"---\n{PAIR}---\n",
        f"```\ncode\n```\n{PAIR}",
        f"A stray ` and <code>x</code>.\n\n{PAIR}\nAnother `.",
        f"Use `<pre>` or `{{% highlight`.\n\n{PAIR}\nThen `</pre>`.",
        f"<details>\n<summary>More</summary>\n{PAIR}</details>",
        f"::: {{.callout-note}}\n{PAIR}:::\n",
    ],
)
def test_marker_is_found(text):
    assert find_names(text) == ["coin"]


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("post.md", f"```markdown\n{PAIR}```\n"),
        ("post.md", f"~~~\n```\n{PAIR}~~~\n"),
        ("post.md", f"````\n```\n{OPEN}\n```\n````\n"),
        ("post.md", f"```\n{PAIR}"),
        ("post.md", f"Text.\n\n    {OPEN}\n    {CLOSE}\n"),
        ("post.md", f"- Item\n\n  ```\n  {OPEN}\n  ```\n"),
        ("post.md", f"> ```\n> {OPEN}\n> ```\n"),
        ("post.md", f"Write `{OPEN}` and ``{CLOSE}``."),
        ("post.md", f"| a |\n|---|\n| `{OPEN}` |\n"),
        ("post.md", f"<pre>\n\n{PAIR}</pre>"),
        ("post.md", f"{{% highlight html %}}\n{PAIR}{{% endhighlight %}}"),
        ("post.md", f"{{{{< highlight html >}}}}\n{PAIR}{{{{< /highlight >}}}}"),
        ("post.md", f"---\nnote: |\n  {OPEN}\n---\n"),
        ("post.md", f"---\n# Settings\nnote: |\n  {OPEN}\n---\n"),
        ("post.html", f"<script>'{OPEN}'</script><textarea>{CLOSE}</textarea>"),
        ("post.tex", f"\\begin{{verbatim}}\n{TEX_PAIR}\\end{{verbatim}}"),
        ("post.tex", "5\\% powerpost: coin\n"),
    ],
)
def test_marker_in_code_is_only_an_example(file, text):
    assert find_names(text, file) == []


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("post.md", f"One\n\n{OPEN}\n", "post.md:3: this marker is never closed"),
        ("post.md", f"One\r\n\r\n{OPEN}\r\nMine\r\n\r\n{PAIR}", "post.md:3: this marker is never closed"),
        ("post.md", f"{OPEN}\n```\n{CLOSE}\n```\n", "post.md:1: this marker is never closed"),
        ("post.md", f"{PAIR}{CLOSE}\n", "post.md:3: this marker closes nothing"),
        ("post.md", f"One\nand {OPEN}{CLOSE}\n", "post.md:2: this marker is inside a paragraph"),
        ("post.tex", "\n% powerpost: coin\n", "post.tex:2: this marker is never closed; put `% /powerpost`"),
    ],
)
def test_unpaired_marker_is_an_error_with_its_line(file, text, message):
    with pytest.raises(PowerpostError) as raised:
        find_names(text, file)
    assert str(raised.value).startswith(message)


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("bom", ["", "\ufeff"])
def test_bytes_outside_the_markers_are_kept(tmp_path, end, bom):
    before, after = f"{bom}é \t\x0c\u2028{end}{end}{OPEN}", f"{CLOSE}  {end}mixed\n\r\nno final newline"
    (tmp_path / "post.md").write_bytes(f"{before}{end}old{end}{after}".encode())
    filled = Post.read_file(tmp_path / "post.md").fill_regions(["a\nb"])
    assert filled.to_bytes() == f"{before}{end}a{end}b{end}{after}".encode()


@pytest.mark.parametrize(("first", "rest"), [("- ", "  "), ("> ", "> "), ("10. ", "    "), ("> - ", ">   ")])
def test_markup_stays_inside_a_list_or_quotation(first, rest):
    filled = Post(Path("post.md"), f"{first}{OPEN}\n{rest}{CLOSE}\n").fill_regions(["a\n\nb"])
    assert filled.text == f"{first}{OPEN}\n{rest}a\n{rest.rstrip()}\n{rest}b\n{rest}{CLOSE}\n"
    assert filled.fill_regions(["a\n\nb"]) == filled


def test_another_encoding_is_refused_with_its_line(tmp_path):
    (tmp_path / "post.md").write_bytes(f"{PAIR}café".encode("cp1252"))
    with pytest.raises(PowerpostError, match=r"post\.md:3: this is not UTF-8"):
        Post.read_file(tmp_path / "post.md")
