"""Reads which processes a test has started, and where they listen."""

import contextlib
import ipaddress


def descendants(pid):
    from ray._private.services import psutil  # Ray's own copy

    return psutil.Process(pid).children(recursive=True)


def is_alive(process):
    from ray._private.services import psutil

    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() != "zombie"
    return False


def assert_loopback_only(pid):
    from ray._private.services import psutil

    hosts = []
    for process in descendants(pid):
        with contextlib.suppress(psutil.NoSuchProcess):
            hosts += [each.laddr.ip for each in process.net_connections() if each.status == "LISTEN"]
    assert len(hosts) > 2
    assert all(ipaddress.ip_address(host.removeprefix("::ffff:")).is_loopback for host in hosts), hosts
