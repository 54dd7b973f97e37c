"""The files in docker/ and the Slurm script, as far as they can be run without Docker or Slurm."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import pipeline
from pipeline import cli
from pipeline.runs.folder import RunFolder
from tests.execution.processes import assert_loopback_only
from tests.runs.commands import QUIET, ROOT, SWEEP, assert_same_tables, ended, wait_for

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
SERVICES = yaml.safe_load((ROOT / "docker/compose.yaml").read_text())["services"]
JOB = {part["kind"]: part for part in yaml.safe_load_all((ROOT / "docker/rayjob.yaml").read_text())}
PINS = dict(re.findall(r"^([\w.-]+)==(\S+)", (ROOT / "constraints.txt").read_text(), re.MULTILINE))


def program(folder, name, text):
    (folder / name).write_text(f"#!/bin/sh\n{text}\n")
    (folder / name).chmod(0o755)
    return {"PATH": os.pathsep.join([str(folder), str(Path(sys.executable).parent), os.environ["PATH"]])}


def test_the_images_pin_every_dependency_at_a_version_that_fits():
    for requirement in map(Requirement, PROJECT["dependencies"] + PROJECT["optional-dependencies"]["cuda13"]):
        assert PINS[canonicalize_name(requirement.name)] in requirement.specifier, requirement
    cluster = JOB["RayJob"]["spec"]["rayClusterSpec"]
    assert (cluster["rayVersion"], cluster["authOptions"]) == (PINS["ray"], {"mode": "token"})
    tags = re.findall(
        r"paclab:([\d.]+)", "".join(path.read_text() for path in (ROOT / "docker").glob("*.yaml"))
    )
    assert set(tags) == {PROJECT["version"]}


def test_compose_publishes_on_loopback_only_and_has_no_secret_of_its_own():
    ports = [port for service in SERVICES.values() for port in service.get("ports", ())]
    assert len(ports) == 2 and all(port.startswith("127.0.0.1:") for port in ports)
    for name, service in SERVICES.items():
        secrets = [value for key, value in service["environment"].items() if re.search("TOKEN|PASSWORD", key)]
        assert secrets and all(re.fullmatch(r"\$\{\w+:\?.*\}", value) for value in secrets), name


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("name", ["head", "worker", "gpu-worker", "mlflow"])
def test_the_services_commands_parse(name):
    from mlflow.cli import server
    from ray.scripts.scripts import start

    words = [re.sub(r"\$\{\w+:-(.*)\}", r"\1", word) for word in SERVICES[name]["command"]]
    command = {("ray", "start"): start, ("mlflow", "server"): server}[words[0], words[1]]
    parsed = command.make_context(words[1], words[2:]).params
    assert parsed["backend_store_uri"].startswith("postgresql") if name == "mlflow" else parsed["block"]


def test_compose_accepts_the_file_only_with_its_secrets():
    tool = [shutil.which("docker-compose")] if shutil.which("docker-compose") else ["docker", "compose"]
    if not shutil.which(tool[0]) or subprocess.run([*tool, "version"], capture_output=True).returncode:
        pytest.skip("no Docker Compose")

    def config(**secrets):
        command = [*tool, "--env-file", os.devnull, "-f", ROOT / "docker/compose.yaml", "config", "--quiet"]
        return subprocess.run(command, env={"PATH": os.environ["PATH"], **secrets}).returncode

    assert config() != 0
    assert config(RAY_AUTH_TOKEN="a", POSTGRES_PASSWORD="b") == 0


def test_the_kubernetes_job_starts_a_run_and_resumes_it_when_retried(tmp_path, capsys):
    path = program(tmp_path, "paclab", r'printf "%s\n" "$@"')

    def arguments():
        script = JOB["ConfigMap"]["data"]["run.sh"]
        return subprocess.check_output(
            ["sh", "-c", script], env=path | {"OUT": str(tmp_path)}, text=True
        ).splitlines()

    assert cli.run([*arguments(), "--cfg", "job"]) == 0
    assert yaml.safe_load(capsys.readouterr().out)["executor"]["name"] == "ray"
    (tmp_path / "config.yaml").touch()
    assert arguments() == ["resume", str(tmp_path)]


def test_the_slurm_script_runs_a_sweep_on_its_own_cluster_and_stops_at_the_time_limit(tmp_path):
    """Only the first node is real: `srun` records what the others would be told."""
    whole, out = pipeline.sweep([*SWEEP, *QUIET, f"out={tmp_path}/whole"]).folder, tmp_path / "my run"
    program(tmp_path, "paclab", f'exec "{sys.executable}" -m tests.runs.pausing "{tmp_path}/paused" 2 "$@"')
    environment = program(tmp_path, "srun", f'echo "$@" >"{tmp_path}/srun.txt"') | {
        "SLURM_JOB_NUM_NODES": "3",
        "SLURM_CPUS_ON_NODE": "1",
        "SLURMD_NODENAME": "first",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # binds to loopback
    }
    command = ["bash", ROOT / "scripts/slurm.sh", "sweep", *SWEEP, *QUIET, f"out={out}"]
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, cwd=ROOT, env=os.environ | environment, **streams) as job:
        try:
            wait_for((tmp_path / "paused").exists, job)
            assert_loopback_only(job.pid)
        finally:
            job.terminate()
        code, output = ended(job)
    assert code == 130 and "paclab resume" in output, output
    address = RunFolder(out).config["executor"]["address"]
    told = (tmp_path / "srun.txt").read_text().split()
    assert {"--nodes=2", "--exclude=first", address} <= set(told)
    pipeline.resume(out, ["executor=local"])
    assert_same_tables(out, whole)
