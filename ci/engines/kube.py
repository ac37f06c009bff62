"""A real control plane. There is no container runtime, so `Kube.run_pods` does the kubelet's part by hand."""

import json
import os
import subprocess
import time
from pathlib import Path
from typing import Any

import lab
from lab import LAB, run, start, wait_for, write

KUBE = LAB / "kube"
SERVER = f"https://{lab.HEAD_ADDRESS}:6443"


class Kube:
    def __init__(self) -> None:
        token = os.urandom(16).hex()
        write(KUBE / "tokens", f"{token},admin,admin,system:masters\n")
        run("openssl", "genrsa", "-out", KUBE / "signing.key", "2048")
        self.admin = self.config("admin", token)
        etcd = start("etcd", "etcd", "--data-dir", KUBE / "etcd")
        flags = {
            "etcd-servers": "http://127.0.0.1:2379",
            "advertise-address": lab.HEAD_ADDRESS,
            "bind-address": lab.HEAD_ADDRESS,
            "cert-dir": KUBE,
            "token-auth-file": KUBE / "tokens",
            "authorization-mode": "RBAC",
            "allow-privileged": "true",
            "service-account-issuer": SERVER,
            "service-account-key-file": KUBE / "signing.key",
            "service-account-signing-key-file": KUBE / "signing.key",
            "service-cluster-ip-range": "10.78.0.0/24",
            # Its taint waits for a kubelet.
            "disable-admission-plugins": "TaintNodesByCondition",
        }
        api = start(
            "kube-apiserver",
            "kube-apiserver",
            *(f"--{name}={value}" for name, value in flags.items()),
        )
        wait_for(
            "kube-apiserver",
            lambda: self.ctl("get", "--raw=/readyz", check=False).stdout == "ok",
            180,
        )
        scheduler = [
            "kube-scheduler",
            f"--kubeconfig={self.admin}",
            "--leader-elect=false",
            "--secure-port=0",
        ]
        self.daemons = [start("kube-scheduler", *scheduler), api, etcd]
        self.ran: set[str] = set()

    @staticmethod
    def config(name: str, token: str) -> Path:
        cluster = {
            "server": SERVER,
            "certificate-authority": str(KUBE / "apiserver.crt"),
        }
        config = {
            "clusters": [{"name": "lab", "cluster": cluster}],
            "users": [{"name": name, "user": {"token": token}}],
            "contexts": [
                {
                    "name": "lab",
                    "context": {
                        "cluster": "lab",
                        "user": name,
                        "namespace": "gate-runner",
                    },
                }
            ],
            "current-context": "lab",
        }
        return write(KUBE / f"{name}.config", json.dumps(config))

    def ctl(self, *arguments: object, check: bool = True, **options: object) -> subprocess.CompletedProcess[str]:
        return run("kubectl", f"--kubeconfig={self.admin}", *arguments, check=check, **options)

    def get(self, *what: str) -> Any:
        return json.loads(self.ctl("get", *what, "-o", "json").stdout)

    def create(self, kind: str, name: str, **parts: Any) -> None:
        parts["metadata"] = parts.get("metadata", {}) | {"name": name}
        self.ctl(
            "create",
            "-f",
            "-",
            input=json.dumps({"apiVersion": "v1", "kind": kind} | parts),
        )

    def config_of(self, account: str, pod: str | None = None) -> Path:
        """Credentials of a service account, bound to a pod as those that a kubelet mounts are."""
        bound = ["--bound-object-kind=Pod", f"--bound-object-name={pod}"] if pod else []
        return self.config(pod or account, self.ctl("create", "token", account, *bound).stdout.strip())

    def start_container(self, spec: Any, config: Path, node: str | None = None) -> subprocess.Popen[str]:
        """Starts the container's own command with its own environment, and the lab's paths for the image's."""
        [container] = spec["containers"]
        data = self.get("configmap", "gate-runner")["data"]
        lab_settings = Path("/etc/default/gate-runner").read_text()
        settings = write(KUBE / f"{config.stem}.settings", data["settings"] + lab_settings)
        environment = os.environ | {variable["name"]: variable["value"] for variable in container["env"]}
        environment |= {"KUBECONFIG": str(config), "GATE_SETTINGS": str(settings)}
        command = [word.replace("/opt/gate-runner", str(lab.DEPLOY)) for word in container["command"]]
        place = lab.on(node) if node else []
        return subprocess.Popen(place + command, env=environment, stdout=subprocess.PIPE, text=True)

    def run_pods(self) -> None:
        """Runs each test pod that the scheduler has placed."""
        for pod in self.get("pods", "--selector=gate-runner/dispatch")["items"]:
            name, node = pod["metadata"]["name"], pod["spec"].get("nodeName")
            if not node or name in self.ran:
                continue
            self.ran.add(name)
            container = self.start_container(
                pod["spec"],
                self.config_of(pod["spec"]["serviceAccountName"], name),
                node,
            )
            print(container.communicate()[0])
            state = {"terminated": {"exitCode": container.returncode}}
            status = {
                "name": "test",
                "image": "x",
                "imageID": "",
                "ready": False,
                "restartCount": 0,
                "state": state,
            }
            phase = "Failed" if container.returncode else "Succeeded"
            patch = json.dumps({"status": {"phase": phase, "containerStatuses": [status]}})
            self.ctl(
                "patch",
                "pod",
                name,
                "--subresource=status",
                "--type=merge",
                "-p",
                patch,
            )

    def cron_job(self, name: str) -> dict[str, str]:
        """Runs a CronJob's container to its end, and gives what it said of each node."""
        spec = self.get("cronjob", name)["spec"]["jobTemplate"]["spec"]["template"]["spec"]
        dispatch = self.start_container(spec, self.config_of(spec["serviceAccountName"]))
        deadline = time.monotonic() + 200
        while dispatch.poll() is None:
            assert time.monotonic() < deadline
            self.run_pods()
            time.sleep(0.3)
        return dict(line.split(": ") for line in dispatch.communicate()[0].splitlines())
