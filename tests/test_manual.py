"""The manual's own commands, run as a newcomer would, in a copy of the checkout."""

import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

from tests.figures import crop, draw, encode
from tests.postgres import free_port
from tests.serving import environment

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("models/*/MODEL_CARD.md")]


def blocks(page):
    return re.findall(r"```sh\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def test_the_readme_and_the_quick_start_work_as_written(tmp_path):
    for name in ("models", "service", "training"):
        shutil.copytree(ROOT / name, tmp_path / name)
    for name in ("README.md", "pyproject.toml"):
        shutil.copy(ROOT / name, tmp_path)
    files = {"day.jpg": encode(draw(0), "JPEG"), "heat.png": crop(0, "ti")}
    files |= {"later.jpg": encode(draw(0, view=1), "JPEG"), "people/other/gate_1.png": crop(1)}
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)
    port, log = str(free_port()), tmp_path / "log"
    shell = {"cwd": tmp_path, "env": environment(port=port, url=f"localhost:{port}"), "text": True}
    start, curl, check = blocks("README.md")
    assert check == "scripts/check\n"
    with (
        log.open("w") as file,
        subprocess.Popen(
            ["bash", "-ec", start], stderr=file, start_new_session=True, **shell
        ) as run,
    ):
        try:
            while "Serving" not in log.read_text():
                assert run.poll() is None, log.read_text()
                time.sleep(0.1)
            script = [curl, "source .venv/bin/activate\n", *blocks("docs/quick-start.md")]
            command = ["bash", "-ec", "".join(script).replace("8000", port)]
            result = subprocess.run(command, capture_output=True, **shell)
        finally:
            os.killpg(run.pid, signal.SIGTERM)
    assert result.returncode == 0, result.stderr
    assert '"matches":[{"identity":"visitor-17"' in result.stdout
    assert "1 enrolled" in result.stdout
    assert result.stdout.endswith("\nvisitor-17\n")
    assert (tmp_path / "results.png").exists()


def test_every_link_between_the_pages_leads_somewhere():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
                slugs = [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]
                assert anchor in slugs, (page.name, path, anchor)
