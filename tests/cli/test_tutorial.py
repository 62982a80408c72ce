import re
import shlex
import shutil
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"


def test_the_commands_print_what_the_page_shows(parzen):
    """Figures may move with the processor, so lines are compared without them."""

    def words(text):
        return re.sub(r"[\d\W]+", " ", text).strip()

    shutil.copytree(DOCS / "tutorial", ".", dirs_exist_ok=True)
    blocks = re.findall(r"```console\n\$ parzen (.*)\n((?s:.*?))```", (DOCS / "tutorial.md").read_text("utf-8"))
    assert [command.split()[0] for command, _ in blocks] == ["fit", "predict", "evaluate", "compare"]
    for command, shown in blocks:
        result = parzen("", *shlex.split(command))
        for line in shown.splitlines():
            assert words(line) in words(result.err + result.out)
    assert len(Path("predictions.csv").read_text().splitlines()) == 6
    assert "Confusion matrix" in Path("report.html").read_text("utf-8")
