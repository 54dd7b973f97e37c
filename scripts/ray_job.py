"""Submits one paclab command through the Ray Jobs API, so that it outlives this terminal.

    python scripts/ray_job.py --folder /runs sweep data.path=train.csv out=first
    python scripts/ray_job.py --folder /runs resume first

The command runs on the cluster's head, with this checkout's code. Its paths are the head's.
"""

import argparse
import asyncio
import os
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

from ray.exceptions import AuthenticationError
from ray.job_submission import JobSubmissionClient

ROOT = Path(__file__).resolve().parents[1]


def submit(client: JobSubmissionClient, folder: str, arguments: list[str]) -> str:
    """The job's id. The job leaves Ray's own working folder, which is deleted when it ends."""
    command = ["python", "-u", "-m", "pipeline", *arguments, "executor=ray", "executor.address=auto"]
    place = shlex.quote(folder)
    with tempfile.TemporaryDirectory() as upload:
        for source, target in {"kernels": "kernels", "pipeline": "pipeline", "conf": "pipeline/conf"}.items():
            shutil.copytree(ROOT / source, Path(upload, target), ignore=shutil.ignore_patterns("__pycache__"))
        return client.submit_job(
            entrypoint=f"mkdir -p -- {place} && cd -- {place} && exec {shlex.join(command)}",
            runtime_env={"working_dir": upload},
        )


async def follow(client: JobSubmissionClient, job: str) -> None:
    async for text in client.tail_job_logs(job):
        print(text, end="", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--address", default="http://127.0.0.1:8265", help="Ray's dashboard (%(default)s)")
    parser.add_argument("--folder", required=True, help="where the command runs: lasting storage on the head")
    parser.add_argument("--no-wait", action="store_true", help="return once the job is submitted")
    parser.add_argument("command", choices=["sweep", "pac", "resume", "doctor"])
    parser.add_argument("overrides", nargs=argparse.REMAINDER)
    given = parser.parse_args()
    if not os.path.isabs(given.folder):
        parser.error("--folder must be an absolute path on the head")
    try:
        client = JobSubmissionClient(given.address)
    except (ConnectionError, AuthenticationError) as error:
        parser.error(f"{error} Check --address and RAY_AUTH_TOKEN.")
    job = submit(client, given.folder, [given.command, *given.overrides])
    print(
        f"Submitted {job}. To stop it: {shlex.join(['ray', 'job', 'stop', '--address', given.address, job])}"
    )
    if given.no_wait:
        return 0
    try:
        asyncio.run(follow(client, job))
    except KeyboardInterrupt:
        print("The job goes on.")
        return 130
    code = client.get_job_info(job).driver_exit_code
    return 1 if code is None else code


if __name__ == "__main__":
    sys.exit(main())
