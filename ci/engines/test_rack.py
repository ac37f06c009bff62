"""`fleet run` through real srun and real clush."""

import json
import signal
import subprocess
import xml.etree.ElementTree as ET

import cluster
import lab
import pytest

ENGINES = pytest.mark.parametrize("via", ["slurm", "clush"])


def command(via, nodes, out, *more, limits=lab.LIMITS):
    flags = [
        "--via",
        via,
        "--nodes",
        nodes,
        "--out",
        out,
        "--config",
        limits,
        "--json",
        *lab.HOST_FLAGS,
        *more,
    ]
    return [lab.GATE, "fleet", "run", *flags]


def fleet_run(*arguments, **options):
    done = lab.run(*command(*arguments, **options), check=False)
    print(done.stderr)
    assert done.returncode != 2
    return done.returncode, {node["host"]: node for node in json.loads(done.stdout)["nodes"]}


def verdicts(nodes):
    return {host: node["verdict"] for host, node in nodes.items()}


def assert_nothing_is_left(slurm, nodes):
    for node in nodes:
        lab.wait_for(
            f"the gate to leave {node}",
            lambda node=node: not lab.processes_on(node),
            30,
        )
        lab.wait_for(
            f"{node}'s files to go",
            lambda node=node: not any((lab.folder(node) / "tmp").iterdir()),
            30,
        )
    lab.wait_for(
        "our jobs to end",
        lambda: not any(job.startswith("gate-runner") for job in slurm.jobs()),
        30,
    )


@pytest.fixture
def dead_node(ssh, slurm):
    node = "r12n30"
    cluster.stop(ssh.daemons[node])
    cluster.stop(slurm.daemons[node])
    yield node
    slurm.give_up_on(node)
    ssh.start(node)
    slurm.restart(node)


@ENGINES
def test_a_rack_with_three_faults_a_busy_node_and_a_dead_one(via, slurm, dead_node, tmp_path):
    faults = {
        "r12n04": (lab.NARROW_LINK, "pcie.width", "0000:27:00.0"),
        "r12n13": (lab.WRONG_ANSWERS, "compute.results", "0000:27:00.0"),
        "r12n22": (lab.XID, "log.xid", "0000:17:00.0"),
    }
    for node, (scenario, _, _) in faults.items():
        lab.build(node, scenario)
    slurm.occupy("r12n09")
    slurm.update("r12n17", "State=DRAIN", "Reason=new riser")

    code, nodes = fleet_run(via, "r12n[01-32]", tmp_path, "--parallel", "6")

    expected = dict.fromkeys(lab.RACK, "accepted") | dict.fromkeys(faults, "rejected")
    assert verdicts(nodes) == expected | {
        "r12n09": "inconclusive",
        dead_node: "missing",
    }
    assert code == 1
    for node, (_, check, gpu) in faults.items():
        [cause] = [cause for cause in nodes[node]["causes"] if cause["status"] == "fail"]
        assert check in cause["checks"] and cause["gpus"] == [gpu]
    assert [host for host, node in nodes.items() if node["busy"]] == ["r12n09"]
    assert nodes["r12n09"]["suite"] == "passive"
    assert [node for node in lab.RACK if not lab.was_loaded(node)] == [
        "r12n09",
        dead_node,
    ]
    assert ET.parse(tmp_path / "junit.xml").findall(".//failure")
    assert "user r12n09" in slurm.jobs()
    assert_nothing_is_left(slurm, [node for node in lab.RACK if node != dead_node])


@ENGINES
def test_a_node_is_loaded_only_under_an_exclusive_allocation_and_ctrl_c_ends_it(via, slurm, tmp_path):
    limits = lab.write(tmp_path / "long.toml", lab.LIMITS.read_text().replace("1200ms", "5m"))
    run = command(via, "r12n[01-03]", tmp_path / "out", "--parallel", "2", limits=limits)
    with subprocess.Popen(run, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as fleet:
        try:
            assert any("load: r12n[01-02]" in line for line in fleet.stderr)
            held = lab.run("squeue", "-h", "-o", "%j %N %C %h").stdout.splitlines()
            assert sorted(held) == [
                "gate-runner r12n01 4 NO",
                "gate-runner r12n02 4 NO",
            ]
            assert lab.run("srun", "--immediate", "-w", "r12n01", "true", check=False).returncode != 0
        finally:
            fleet.send_signal(signal.SIGINT)
        report = json.loads(fleet.communicate(timeout=60)[0])
    assert fleet.returncode == 3
    assert [node["host"] for node in report["nodes"] if node["verdict"] != "accepted"] == lab.RACK[:3]
    assert not lab.was_loaded("r12n03")
    assert_nothing_is_left(slurm, lab.RACK[:3])


@ENGINES
def test_a_node_that_hangs_is_missing_and_resuming_tests_only_it(via, ssh, slurm, tmp_path):
    light = ["--suite", "passive", "--installed", lab.GATE]
    frozen = [ssh.daemons["r12n02"], slurm.daemons["r12n02"]]
    try:
        for daemon in frozen:
            daemon.send_signal(signal.SIGSTOP)
        code, nodes = fleet_run(via, "r12n[01-02]", tmp_path, "--deadline", "10s", *light)
    finally:
        for daemon in frozen:
            daemon.send_signal(signal.SIGCONT)
    assert (code, verdicts(nodes)) == (3, {"r12n01": "accepted", "r12n02": "missing"})
    slurm.give_up_on("r12n02")
    slurm.restart("r12n02")
    slurm.reset()

    code, resumed = fleet_run(via, "r12n[01-02]", tmp_path, "--resume", *light)
    assert (code, resumed["r12n01"]["started"]) == (0, nodes["r12n01"]["started"])


@ENGINES
def test_a_reserved_node_and_one_with_a_stray_process_are_not_loaded(via, slurm, tmp_path):
    lab.build("r12n01", lab.IN_USE)
    reservation = [
        "ReservationName=theirs",
        "StartTime=now",
        "Duration=60",
        "Users=nobody",
        "Nodes=r12n02",
    ]
    lab.run("scontrol", "create", "reservation", *reservation)
    try:
        code, nodes = fleet_run(via, "r12n[01-02]", tmp_path, "--allocation-wait", "2s")
    finally:
        lab.run("scontrol", "delete", "ReservationName=theirs")
    assert code == 3
    for host, node in nodes.items():
        assert (node["busy"], node["suite"], lab.was_loaded(host)) == (
            True,
            "passive",
            False,
        )
    assert "train.py" in " ".join(nodes["r12n01"]["notes"])


@ENGINES
def test_paths_reach_the_node_as_text(via, slurm, tmp_path):
    name = "a b'\"$(touch ran)`touch ran`;touch ran %h\\"
    scratch = lab.folder("r12n01") / name
    scratch.mkdir(exist_ok=True)
    program = lab.LAB / f"{via} {name}"
    program.symlink_to(lab.GATE)
    for where in [["--installed", program], []]:
        code, _ = fleet_run(
            via,
            "r12n01",
            tmp_path / name,
            "--suite",
            "passive",
            "--scratch",
            scratch,
            *where,
        )
        assert code == 0
    assert not any(scratch.iterdir())
