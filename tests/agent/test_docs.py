"""Each TOML example is a whole configuration, or a whole mandate if its title says so. Both checks are offline."""

import re
from pathlib import Path

import pytest

from installation import ROOT, slabscout

FENCE = re.compile(r"^ *```toml(?P<title>.*)\n(?P<text>(?s:.*?))^ *```", re.MULTILINE)
PAGES = {page: page.read_text() for page in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]}
EXAMPLES = [
    pytest.param(block["text"], "mandate" in block["title"], id=f"{page.name}-{number}")
    for page, text in PAGES.items()
    for number, block in enumerate(FENCE.finditer(text), 1)
]


def stand_in(variable: str) -> str:
    if variable.endswith("SECRET"):
        return "whsec_b3V0Z29pbmctd2ViaG9vay1rZXktMDAw"
    return f"123456:a-stand-in-for-{variable}"


@pytest.mark.parametrize(("text", "is_mandate"), EXAMPLES)
def test_example_is_valid(text: str, is_mandate: bool, tmp_path: Path) -> None:
    (tmp_path / "example.toml").write_text(text)
    command = ["signer", "check"] if is_mandate else ["check", "--offline", "--config"]
    environment = {variable: stand_in(variable) for variable in re.findall(r"\$\{(\w+)\}", text)}
    checked = slabscout(*command, "example.toml", folder=tmp_path, environment=environment)
    assert checked.returncode == 0, checked.stderr


def test_no_example_is_missed() -> None:
    assert len(EXAMPLES) == sum(text.count("```toml") for text in PAGES.values())
