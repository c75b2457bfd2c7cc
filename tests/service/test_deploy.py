"""The commands of the Dockerfile and the compose file, run with no container."""

import json
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[2]
DOCKERFILE = (ROOT / "Dockerfile").read_text().replace("\\\n", "")


def test_the_image_is_built_from_files_and_extras_that_exist():
    copied = {
        name
        for line in re.findall(r"^COPY ([^-].*) \S+$", DOCKERFILE, re.M)
        for name in line.split()
    }
    assert copied == set(re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.M))
    assert all((ROOT / name).exists() for name in copied)
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"][
        "optional-dependencies"
    ]
    assert set(re.search("ARG EXTRAS=(.*)", DOCKERFILE)[1].split(",")) <= set(extras)


@pytest.mark.parametrize("store", ["postgresql"], indirect=True)
def test_a_replica_starts_with_the_compose_files_command_and_passes_the_health_check(launch, until):
    services = yaml.safe_load((ROOT / "compose.yaml").read_text())["services"]
    verb, _, *options = services["cbhf"]["command"]
    assert (verb, options[0]) == ("serve", "--host=0.0.0.0")
    # On loopback, and with its own address in the links, so that the fixture finds it.
    options = [re.sub(r"\$\{.*\}", "a,b", one) for one in options[1:] if "--url" not in one]
    api = launch(*options)
    _, *check = json.loads(re.search(r"HEALTHCHECK .* CMD (.*)", DOCKERFILE)[1])
    check = [sys.executable, *(part.replace("http://127.0.0.1:8000", api.url) for part in check)]
    until(lambda: api.get("/ready").is_success)
    assert subprocess.run(check).returncode == 0
    assert api.decide()["action"] in ("a", "b")
