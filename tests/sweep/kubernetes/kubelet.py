"""Stands in for the scheduler, the kubelet and cluster DNS: runs each pod as a local process.

Each pod gets a loopback address of its own. The image is ignored, unless it is called `absent`.
"""

import asyncio
import itertools
import os
import ssl
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import kr8s
from aiohttp import web
from kr8s.asyncio.objects import Node

PORT = 10250


class Kubelet:
    def __init__(self, api, folder):
        self.api, self.folder = api, folder
        self.addresses = (f"127.78.0.{n}" for n in itertools.count(1))
        self.pods = {}

    async def reconcile(self):
        pods = {pod.name: pod async for pod in self.api.get("pods", namespace=kr8s.ALL)}
        for name, pod in pods.items():
            with suppress(kr8s.NotFoundError, kr8s.ServerError):
                if "deletionTimestamp" in pod.metadata:
                    await pod.delete(force=True)
                elif "nodeName" not in pod.spec:
                    await self.bind(pod)
                else:
                    await self.report(pod, *self.pods.get(name) or self.start(pod))
        for name in set(self.pods) - set(pods):
            if process := self.pods.pop(name)[1]:
                process.kill()
                process.wait()

    async def bind(self, pod):
        binding = {"metadata": {"name": pod.name}, "target": {"name": "node"}}
        url = f"pods/{pod.name}/binding"
        async with self.api.call_api("POST", url=url, namespace=pod.namespace, json=binding):
            pass

    def start(self, pod):
        container, address, process = pod.raw["spec"]["containers"][0], next(self.addresses), None
        env = {item["name"]: item["value"] for item in container.get("env", ())}
        command = container.get("command", []) + container["args"]
        for name, value in env.items():
            command = [word.replace(f"$({name})", value) for word in command]
        if pod.labels["dask.org/component"] == "scheduler":
            service = f"{pod.labels['dask.org/cluster-name']}-scheduler.{pod.namespace}"
            with open(os.environ["RESIM_TEST_HOSTS"], "a") as hosts:
                hosts.write(f"{address} {service} {service}.svc.cluster.local\n")
        if container["image"] != "absent":
            home = self.folder / pod.name
            home.mkdir()
            with open(home / "log", "w") as log:
                process = subprocess.Popen(
                    [*command, "--host", address, "--dashboard-address", f"{address}:8787"],
                    env=os.environ | env,
                    cwd=home,
                    stdout=log,
                    stderr=log,
                )
        self.pods[pod.name] = address, process
        return address, process

    async def report(self, pod, address, process):
        container = pod.raw["spec"]["containers"][0]
        ready, state = False, {"running": {}}
        if process is None:
            state = {"waiting": {"reason": "ImagePullBackOff", "message": "no such image"}}
        elif process.poll() is not None:
            state = {"waiting": {"reason": "CrashLoopBackOff"}}
        else:
            ready = "readinessProbe" not in container or await self.probe(address, container)
        status = {
            "phase": "Running" if process else "Pending",
            "podIP": address,
            "conditions": [
                {"type": kind, "status": str(ready)} for kind in ("Ready", "ContainersReady")
            ],
            "containerStatuses": [
                {"name": container["name"], "ready": ready, "state": state, "restartCount": 0}
                | {"image": container["image"], "imageID": ""}
            ],
        }
        if pod.raw["status"].get("containerStatuses") != status["containerStatuses"]:
            await pod.patch({"status": status}, subresource="status")

    async def probe(self, address, container):
        probe = container["readinessProbe"]["httpGet"]
        port = {each["name"]: each["containerPort"] for each in container["ports"]}[probe["port"]]
        try:
            reader, writer = await asyncio.open_connection(address, port)
        except OSError:
            return False
        writer.write(f"GET {probe['path']} HTTP/1.0\r\n\r\n".encode())
        answer = await reader.readline()
        writer.close()
        return b" 200 " in answer

    async def log(self, request):
        path = self.folder / request.match_info["pod"] / "log"
        lines = path.read_text().splitlines() if path.exists() else []
        return web.Response(text="\n".join(lines[-int(request.query.get("tailLines", 0)) :]))

    async def forward(self, request):
        """Frames start with their channel: 0 for data, 1 for errors. Both open with the port."""
        port, socket = int(request.query["port"]), web.WebSocketResponse(max_msg_size=0)
        address = self.pods[request.match_info["pod"]][0]
        reader, writer = await asyncio.open_connection(address, port)
        await socket.prepare(request)
        for channel in (b"\0", b"\1"):
            await socket.send_bytes(channel + port.to_bytes(2, "little"))

        async def answer():
            with suppress(OSError):
                while data := await reader.read(2**15):
                    await socket.send_bytes(b"\0" + data)
            await socket.close()

        answering = asyncio.create_task(answer())
        async for message in socket:
            writer.write(message.data[1:])
        answering.cancel()
        writer.close()
        return socket


async def main(folder):
    api = await kr8s.asyncio.api()
    kubelet = Kubelet(api, folder)
    status = {
        "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
        "daemonEndpoints": {"kubeletEndpoint": {"Port": PORT}},
    }
    await (await Node({"metadata": {"name": "node"}, "status": status})).create()
    app = web.Application()
    app.router.add_get("/portForward/{namespace}/{pod}", kubelet.forward)
    app.router.add_get("/containerLogs/{namespace}/{pod}/{container}", kubelet.log)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(folder / "certs/apiserver.crt", folder / "certs/apiserver.key")
    runner = web.AppRunner(app)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", PORT, ssl_context=tls).start()
    while True:
        await kubelet.reconcile()
        await asyncio.sleep(0.3)


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1])))
