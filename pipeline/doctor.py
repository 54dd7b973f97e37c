"""`paclab doctor`: tries the devices, the cluster's nodes and the tracking store that a run would use."""

from collections.abc import Iterator

from kernels.backends.cpu import CPU, cache_folder
from kernels.backends.cuda_probe import NoGpu, count_cards, working_card
from kernels.errors import InputError
from pipeline import tracking
from pipeline.execution.choice import usable_cores
from pipeline.execution.console import say
from pipeline.execution.options import RayExecutor
from pipeline.execution.software import code_version
from pipeline.passwords import redacted
from pipeline.review.text import counted
from pipeline.settings.study import Study

Finding = tuple[str, str, str]  # the verdict, what was checked, and what was found
OK, ABSENT, FAILED = "ok", "-", "FAILED"


def doctor(study: Study) -> int:
    """Prints a line for each check. The exit code is 2 if a run with these settings could not start."""
    say(f"paclab {code_version()}")
    failures = 0
    for check in (_cpu, _gpus, _nodes, _store):
        for verdict, subject, found in check(study):
            say(f"{verdict:<7}{subject:<9} {redacted(found)}")
            failures += verdict == FAILED
    say(f"{counted(failures, 'check')} failed." if failures else "Ready to run.")
    return 2 if failures else 0


def _cpu(study: Study) -> Iterator[Finding]:
    yield OK, "cpu", f"{CPU.describe()}, {counted(usable_cores(), 'core')}; compiled code in {cache_folder()}"


def _gpus(study: Study) -> Iterator[Finding]:
    # On Ray it is the workers that need a card.
    if_missing = FAILED if study.device == "cuda" and not isinstance(study.executor, RayExecutor) else ABSENT
    try:
        count = count_cards()
    except NoGpu as missing:
        yield if_missing, "gpu", f"none on this machine: {missing}"
        return
    for index in range(count):
        try:
            card = working_card(index)
        except NoGpu as broken:
            yield if_missing, f"cuda:{index}", str(broken)
        else:
            with card.active():
                free = card.free_bytes() / 2**30
            yield OK, f"cuda:{index}", f"{card.describe()}, {free:.1f} GiB free; a test kernel ran"


def _nodes(study: Study) -> Iterator[Finding]:
    if not isinstance(study.executor, RayExecutor):
        yield ABSENT, "cluster", "not checked: add executor=ray"
        return
    from pipeline.execution.cluster.nodes import check_nodes

    try:
        for node in check_nodes(study.executor, study.device):
            yield FAILED if node.problem else OK, "node", f"{node.name}: {node.problem or node.description}"
    except InputError as error:
        yield FAILED, "cluster", str(error)


def _store(study: Study) -> Iterator[Finding]:
    try:
        yield OK, "tracking", tracking.check(study.tracking)
    except InputError as error:
        yield FAILED, "tracking", str(error)
