"""The Ansible play, really run, and the GitLab and Jenkins snippets as far as they go without their servers."""

import json
import os
import shutil
import xml.etree.ElementTree as ET
from pathlib import Path

import lab
import yaml

PIPELINES = lab.DEPLOY / "pipelines"

# Stands in for Jenkins: prints each step with its place and arguments, and fails on one that Groovy would interpolate.
JENKINS = """
abstract class Steps extends Script {
    List place = []
    def methodMissing(String name, arguments) {
        assert !arguments.any { it instanceof GString }
        place << name
        if (arguments && arguments[-1] instanceof Closure) arguments[-1]()
        else println place.join('/') + '\\t' + arguments.join(' ')
        place.remove(place.size() - 1)
    }
}
def configuration = new org.codehaus.groovy.control.CompilerConfiguration(scriptBaseClass: 'Steps')
new GroovyShell(this.class.classLoader, new Binding(), configuration).evaluate(new File(args[0]).text)
"""


def failures(junit):
    return len(ET.parse(junit).findall(".//failure"))


def run_step(script, workspace):
    """Runs a pipeline's shell step on one node with a narrow link."""
    lab.build("r12n01", lab.NARROW_LINK)
    shutil.copy(lab.LIMITS, workspace)
    flags = " ".join([*lab.HOST_FLAGS, "--no-slurm"])
    lab.write(
        workspace / "bin/gate-runner",
        f'#!/bin/sh\nexec {lab.GATE} "$@" {flags}\n',
        0o755,
    )
    environment = os.environ | {
        "NODES": "r12n[01]",
        "PATH": f"{workspace}/bin:{os.environ['PATH']}",
    }
    return lab.run("sh", "-ec", script, cwd=workspace, env=environment, check=False).returncode


def test_the_play_fetches_every_report_and_fails_only_the_rejected_node(ssh, tmp_path):
    lab.build("r12n02", lab.WRONG_ANSWERS)
    variables = {
        "gate_hosts": "all",
        "gate_binary": str(lab.GATE),
        "gate_limits": str(lab.LIMITS),
        "gate_flags": lab.HOST_FLAGS,
        "gate_reports": str(tmp_path),
        "ansible_become": False,
        "ansible_python_interpreter": "/usr/bin/python3",
        "ansible_remote_tmp": f"{lab.HERE}/ansible",
    }
    environment = os.environ | {
        "LC_ALL": "C.UTF-8",
        "ANSIBLE_PIPELINING": "1",
        "ANSIBLE_HOME": str(tmp_path / "home"),
    }
    play = [
        "ansible-playbook",
        "-i",
        "r12n01,r12n02",
        "-e",
        json.dumps(variables),
        PIPELINES / "accept.yml",
    ]
    done = lab.run(*play, env=environment, check=False)
    print(done.stdout, done.stderr)
    recap = {line.split()[0]: line for line in done.stdout.partition("PLAY RECAP")[2].splitlines()[1:] if line}
    assert "failed=0" in recap["r12n01"] and "failed=1" in recap["r12n02"]
    assert failures(tmp_path / "r12n01/junit.xml") == 0 < failures(tmp_path / "r12n02/junit.xml")
    assert not any((lab.folder("r12n02") / "tmp").iterdir())


def test_the_gitlab_job_fits_gitlabs_schema_and_leaves_the_file_that_it_publishes(ssh, tmp_path):
    lab.run(
        "check-jsonschema",
        "--builtin-schema",
        "vendor.gitlab-ci",
        PIPELINES / "gitlab-ci.yml",
    )
    [job] = yaml.safe_load((PIPELINES / "gitlab-ci.yml").read_text()).values()
    assert run_step("\n".join(job["script"]), tmp_path) == 1
    assert job["artifacts"]["when"] == "always"
    assert failures(tmp_path / job["artifacts"]["reports"]["junit"])


def test_the_jenkinsfile_is_groovy_and_leaves_the_file_that_it_publishes(ssh, tmp_path):
    environment = os.environ | {"JAVA_HOME": str(Path(shutil.which("java")).resolve().parents[1])}
    reader = lab.write(tmp_path / "jenkins.groovy", JENKINS)
    listed = lab.run("groovy", reader, PIPELINES / "Jenkinsfile", env=environment).stdout
    steps = dict(line.split("\t") for line in listed.splitlines())
    assert run_step(steps["pipeline/stages/stage/steps/sh"], tmp_path) == 1
    assert failures(tmp_path / steps["pipeline/post/always/junit"])
