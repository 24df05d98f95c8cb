import re

import pytest

from faintsight.settings.layers import TYPES, config_layer, resolve
from helpers import ROOT

PAGES = [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.S)


def test_links_lead_somewhere():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text("utf-8"))]
    assert links
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []


def test_every_setting_is_documented():
    text = "".join(page.read_text("utf-8") for page in PAGES)
    assert [key for key in TYPES if f"`{key}`" not in text and f"`{key.removeprefix('camera.')}`" not in text] == []


@pytest.mark.parametrize("code", blocks("python.md", "python"), ids=lambda _: "")
def test_the_python_examples_run(code, capsys):
    exec(code, {})
    assert capsys.readouterr().out


def test_the_example_config_loads(tmp_path):
    (tmp_path / "a.toml").write_text(blocks("running.md", "toml")[0])
    assert resolve([config_layer(tmp_path / "a.toml")]).point.max_proposals == 5000
