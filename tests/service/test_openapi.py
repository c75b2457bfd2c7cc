import subprocess
import sys


def test_schemathesis_finds_no_fault(serve, tmp_path):
    api = serve()
    api.decide(id="0")
    # Whether a well-formed request is taken depends on the actions and on earlier requests.
    options = [
        "--exclude-checks",
        "positive_data_acceptance",
        "--max-examples",
        "12",
        "--seed",
        "1",
    ]
    options += ["--generation-database", "none"]
    options += ["--header", f"Authorization: Bearer {api.token}"]
    # So that no generated request waits for an expert.
    settings = "[parameters]\nwait = 0\n"
    # GET is allowed there too, since "batch" may be the id of a decision.
    settings += '[[operations]]\ninclude-path = "/decisions/batch"\n'
    settings += "checks.allow_header_conformance.enabled = false\n"
    (tmp_path / "schemathesis.toml").write_text(settings)
    api.ok("PUT", "/gate", {"gate": "never"})
    command = "from schemathesis.cli import schemathesis; schemathesis()"
    run = subprocess.run(
        [sys.executable, "-c", command, "run", f"{api.url}/openapi.json", *options],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stdout + run.stderr
    assert api.stats()["decisions"] > 1
