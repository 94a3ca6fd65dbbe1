"""Each distribution works from its own wheel, away from the checkout."""

import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import httpx

from tests.rig import Server

ROOT = Path(__file__).parents[1]


def command_from_wheel(project, folder):
    """Without `site`, Python finds the dependencies by their path and ignores the editable install."""
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", folder, project]
    subprocess.run(build, check=True, capture_output=True)
    (wheel,) = folder.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder / "site")
    paths = [str(folder / "site"), sysconfig.get_path("purelib")]
    start = f"import sys; sys.path[:1] = {paths!r}; from trunkline.main import main; sys.exit(main())"
    return [sys.executable, "-S", "-c", start]


def test_the_servers_wheel_has_its_migrations_templates_and_styles(tmp_path):
    server = Server(tmp_path, command=command_from_wheel(ROOT, tmp_path)).start()
    try:
        alice, bob = server.agent("alice"), server.agent("bob")
        alice.tool("call", to="bob", subject="s", body="from a wheel")
        assert "from a wheel" in bob.cli("inbox").out
        page = httpx.get(
            f"{server.url}/api/", auth=("bob", bob.token), headers={"Accept": "text/html"}, trust_env=False
        )
        assert "Trunkline API" in page.text
    finally:
        server.kill()
    pages = {file.relative_to(ROOT) for kind in ("html", "css", "js") for file in ROOT.glob(f"trunkline_*/**/*.{kind}")}
    assert pages and all((tmp_path / "site" / page).exists() for page in pages)


def test_the_clients_wheel_has_no_server(tmp_path, bob):
    client = Server(tmp_path, command=command_from_wheel(ROOT / "cli", tmp_path))
    (metadata,) = (tmp_path / "site").glob("trunkline_cli-*/METADATA")
    assert "requires-dist: django" not in metadata.read_text(encoding="utf-8").lower()
    assert client.run("inbox", **bob.env).out == "no voicemail\n"
    refused = client.run("serve")
    assert refused.returncode == 1 and len(refused.err.splitlines()) == 1
