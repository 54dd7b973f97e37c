"""Installs paclab into .venv if need be, then runs a command there. Needs only Python.

python3 scripts/bootstrap.py paclab pac experiment=perceptron_vs_winnow
python3 scripts/bootstrap.py pytest
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")
EXTRAS = {"pytest": "test", "ruff": "lint", "mypy": "lint", "lint-imports": "lint", "python": "bench"}


def install(extra: str) -> None:
    """Does nothing if the same extra was installed from the same pins."""
    pins = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))
    stamp = ENVIRONMENT / f"installed-{extra}-{hashlib.sha256(pins).hexdigest()[:12]}"
    if stamp.exists():
        return
    print(f"Installing paclab into {ENVIRONMENT} ...", file=sys.stderr)
    python = str(PROGRAMS / "python")
    if not (ENVIRONMENT / "pyvenv.cfg").exists():
        venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    pinned = ["--quiet", "--constraint", "constraints.txt"]
    subprocess.run([python, "-m", "pip", "install", *pinned, "uv"], cwd=ROOT, check=True)
    project = ["--editable", f".[{extra}]" if extra else "."]
    installer = [python, "-m", "uv", "pip", "install", "--python", python, "--compile-bytecode"]
    subprocess.run([*installer, *pinned, *project], cwd=ROOT, check=True)
    stamp.touch()


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    if not (3, 11) <= sys.version_info[:2] <= (3, 13):
        sys.exit(f"paclab needs Python 3.11 to 3.13, and this is {sys.version.split()[0]}.")
    program, *arguments = sys.argv[1:]
    install(EXTRAS.get(program, ""))
    os.environ["PATH"] = f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}"
    os.execvp(program, [program, *arguments])


if __name__ == "__main__":
    main()
