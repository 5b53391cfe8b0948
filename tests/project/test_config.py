import json

import pytest

import tvm_android
from support.projects import cli, refused

TEXT = """\
format = 1

[sdk]
name = "Vision"  # A comment.
package = "com.example.vision"

[models.backbone]
artifacts = ["SHELF/classifier"]
outputs = ["probs", "features"]

[models.head]
artifacts = [
  "SHELF/head",
]

[[stages]]
model = "backbone"

[[stages]]
model = "head"
inputs = { features = "backbone.features" }
when = "max(backbone.probs) >= 0.8"
"""


@pytest.fixture
def write(shelf, tmp_path):
    def to_file(text, encoding="utf-8", newline="\n"):
        (tmp_path / "tvm-android.toml").write_text(
            text.replace("SHELF", str(shelf)), encoding, newline=newline
        )
        return tmp_path

    return to_file


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        (
            '"backbone.features"',
            '"backbone.probs"',
            21,
            "backbone.probs is float32[1, 4]\n  head.features needs float32[1, 6]",
        ),
        (">= 0.8", ">= high", 22, "no threshold 'high'"),
        ("when =", "wen =", 22, "Did you mean 'when'?"),
        ("package =", "pakage =", 5, "Did you mean 'package'?"),
        ('name = "Vision"', "name = 7", 4, "`sdk.name` is 7, but should be a valid string"),
        ('name = "Vision"', "", 5, "`sdk.name` is missing"),
        ('["probs", "features"]', '"probs"', 9, "valid list"),
        ("SHELF/head", "absent.tar", 12, "There is no file"),
        ('model = "head"', 'model = "head"\nname = "backbone"', 20, "Two stages"),
        ("format = 1", "format = 2", 1, "Upgrade tvm-android"),
    ],
)
def test_an_error_gives_its_line(old, new, line, cause, write):
    message = refused("build", write(TEXT.replace(old, new)))
    assert f"tvm-android.toml:{line}: " in message
    assert cause in message


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8-sig", "\n"), ("utf-8", "\r\n"), ("utf-16", "\r\n")]
)
def test_encodings_and_backslashes(encoding, newline, write):
    plain = tvm_android.inspect(write(TEXT))
    assert (
        tvm_android.inspect(write(TEXT.replace('"SHELF/head"', r"'SHELF\head'"), encoding, newline))
        == plain
    )


def test_broken_toml(write):
    assert "line 4" in refused("inspect", write(TEXT.replace('"Vision"', "Vision")))


def test_the_drawing(write):
    folder = write(TEXT)
    assert (
        "│  when max(backbone.probs) >= 0.8\n│  features ◀─ backbone.features\n"
        in cli("inspect", folder).stdout
    )
    assert [
        output["from"] for output in json.loads(cli("inspect", folder, "--json").stdout)["outputs"]
    ] == ["backbone.probs", "head.output"]


def test_a_new_project_keeps_the_comments_and_stands_alone(write, tmp_path):
    tvm_android.new(config=write(TEXT) / "tvm-android.toml", out=tmp_path / "out")
    text = (tmp_path / "out/tvm-android.toml").read_text()
    assert "# A comment." in text
    assert '["models/head/arm64-v8a.tar", "models/head/desktop.tar"]' in text
    assert "```mermaid\nflowchart TD" in (tmp_path / "out/README.md").read_text()
