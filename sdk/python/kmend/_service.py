"""Answers the host's calls, given and returned as encoded messages."""

import hashlib
import inspect
import json
import logging
import sys
import time
import traceback
from collections.abc import Callable

from . import _frames, _settings
from ._plugin import Plugin, Record, RecordError
from ._protobuf import Message, encode

_REPLY_BUDGET = 6 << 20


class _HostLog(logging.Handler):
    """Writes entries as the host reads them, on behalf of the step that is running."""

    step = 0

    def emit(self, record: logging.LogRecord) -> None:
        level = (record.levelno - logging.INFO) // 10 * 4
        print(json.dumps({"level": level, "msg": self.format(record), "kmend.step": self.step}), file=sys.stderr, flush=True)


def _problems(*problems: str) -> bytes:
    return encode(*((1, problem) for problem in problems))


def _open(plugin: Plugin) -> bytes:
    """Opens a step, and returns what it then declares."""
    plugin.open()
    response = b""
    if (renames := plugin.renames_topics()) is not None:
        response += encode((5, renames))
    if (loaded := plugin.loaded_data()) is not None:
        response += encode((6, hashlib.sha256(loaded).digest()))
    return response


class Service:
    def __init__(self, plugins: tuple[type[Plugin], ...]) -> None:
        self._plugins = {plugin.plugin_name: plugin for plugin in plugins}
        self._description = encode(*((1, self._declare(plugin)) for plugin in plugins))
        self._steps: dict[int, Plugin] = {}
        self.log = _HostLog()

    @staticmethod
    def _declare(plugin: type[Plugin]) -> bytes:
        settings = [
            encode(
                (1, s.key),
                (2, s.type),
                (3, "" if s.secret else s.default or ""),
                (4, s.help),
                (5, s.default is None),
                (6, s.secret),
            )
            for s in _settings.declared(plugin)
        ]
        summary = (inspect.getdoc(plugin) or "").partition("\n")[0]
        return encode((1, plugin.plugin_name), (2, plugin.plugin_version), (3, summary), *((5, s) for s in settings))

    def _enter(self, step: int, level: int | None = None) -> int:
        self.log.step = step
        if level is not None:
            logging.getLogger().setLevel(max(1, logging.INFO + level // 4 * 10))
        return step

    def describe(self, _: Message) -> bytes:
        return self._description

    def configure(self, request: Message) -> bytes:
        step = self._enter(request.numbers[1], request.signed(6))
        values = {entry.data(1).decode(): entry.data(2) for entry in map(Message, request.repeated[3])}
        plugin = _settings.configure(self._plugins[request.data(2).decode()], values)
        if isinstance(plugin, list):
            return _problems(*plugin)
        secrets_offered = request.numbers[7]
        if secrets_offered and plugin.wants_secrets():
            if not request.repeated[8]:
                return encode((3, True))
            secrets = Message(request.data(8))
            try:
                plugin.take_secrets(secrets.repeated[1], secrets.repeated[2])
            except ValueError as error:
                return _problems(str(error))
        self._steps[step] = plugin
        strict_paths = request.numbers[9]
        return encode((4, False)) if strict_paths else b""  # a Python plugin has no paths

    def _attempt(self, request: Message, method: Callable[[Plugin], bytes | None]) -> bytes:
        try:
            return method(self._steps[self._enter(request.numbers[1])]) or b""
        except Exception as error:
            return _problems(f"{type(error).__name__}: {error}")

    def open(self, request: Message) -> bytes:
        return self._attempt(request, _open)

    def close(self, request: Message) -> bytes:
        return self._attempt(request, lambda plugin: plugin.close())

    def mend(self, request: Message, seconds: float) -> bytes:
        """Answers early, so that a slow plugin is not taken for a hung one."""
        plugin = self._steps[self._enter(request.numbers[1], request.signed(2))]
        reply, done, late = _frames.Reply(), 0, time.monotonic() + seconds / 4
        for old in _frames.read_request(request.data(3)):
            new = Record(old.key, old.value, list(old.headers), old.topic, origin=old.origin)
            try:
                plugin.mend(new)
                if isinstance(new.key, str) or isinstance(new.value, str):
                    raise TypeError("a key or value must be bytes or None; encode() the text")
                reply.add_changes(done, old, new)
            except RecordError as error:
                reply.add(done, _frames.RETRY if error.retriable else _frames.FAIL, str(error))
            except BaseException as error:  # SystemExit would only end this thread
                stack = "".join(traceback.format_tb(error.__traceback__)[1:][-10:])
                return encode((4, encode((1, done), (2, f"{type(error).__name__}: {error}"), (3, stack))))
            done += 1
            if len(reply) > _REPLY_BUDGET or time.monotonic() > late:
                break
        return encode((1, done), (2, reply.finish()))
