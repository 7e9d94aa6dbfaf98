"""Headless Chromium, through its DevTools protocol."""

import contextlib
import itertools
import json
import os
from collections.abc import Iterator
from pathlib import Path

from websockets.sync.client import connect

from support.process import Process
from support.waiting import PATIENCE, wait_until

_FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--window-size=1400,900",
    "--remote-debugging-port=0",
    *["--no-sandbox"] * (os.geteuid() == 0),
]


class Tab:
    """`faults` gathers uncaught exceptions and breaches of the content policy; `urls`, all that was requested."""

    def __init__(self, socket):
        self._socket = socket
        self._numbers = itertools.count(1)
        self._session = {}
        self.faults = []
        self.urls = []
        target = self.call("Target.createTarget", url="about:blank")["targetId"]
        self._session = self.call("Target.attachToTarget", targetId=target, flatten=True)
        for domain in "Runtime", "Log", "Network":
            self.call(f"{domain}.enable")

    def call(self, method: str, **parameters) -> dict:
        number = next(self._numbers)
        self._socket.send(json.dumps({"id": number, "method": method, "params": parameters, **self._session}))
        while (message := json.loads(self._socket.recv(PATIENCE))).get("id") != number:
            event, details = message.get("method"), message.get("params")
            if event == "Network.requestWillBeSent":
                self.urls.append(details["request"]["url"])
            elif event == "Runtime.exceptionThrown" or (
                event == "Log.entryAdded"
                and details["entry"]["source"] != "network"
                and details["entry"]["level"] == "error"
            ):
                self.faults.append(details)
        assert "error" not in message, message
        return message["result"]

    def evaluate(self, script: str):
        result = self.call("Runtime.evaluate", expression=script, returnByValue=True)
        assert "exceptionDetails" not in result, result
        return result["result"].get("value")

    def go(self, url: str) -> None:
        self.call("Page.navigate", url=url)

    def prefer(self, scheme: str) -> None:
        self.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])

    def texts(self, selector: str) -> list[str]:
        """Of the elements that can be seen."""
        return self.evaluate(f"{_visible(selector)}.map(e => e.innerText)")

    def wait_for(self, selector: str, text: str = "") -> str:
        return wait_until(lambda: next((t for t in self.texts(selector) if text in t), None), f"{text!r} in {selector}")

    def click(self, selector: str) -> None:
        script = f"{_visible(selector)}[0]?.getBoundingClientRect().toJSON()"
        box = wait_until(lambda: self.evaluate(script), selector)
        middle = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}
        for event in "mousePressed", "mouseReleased":
            self.call("Input.dispatchMouseEvent", type=event, button="left", clickCount=1, **middle)

    def type(self, selector: str, text: str) -> None:
        self.click(selector)
        self.call("Input.insertText", text=text)


def _visible(selector: str) -> str:
    return f"[...document.querySelectorAll({json.dumps(selector)})].filter(e => e.checkVisibility())"


@contextlib.contextmanager
def running_browser(directory: Path) -> Iterator[Tab]:
    with Process(["chromium", *_FLAGS, f"--user-data-dir={directory / 'profile'}"], directory) as chromium:
        address = chromium.wait_for_output(r"DevTools listening on (ws://\S+)\n", 90)[1]
        with connect(address, max_size=None, ping_interval=None) as socket:
            yield Tab(socket)
