"""What a plugin's author sees."""

import dataclasses
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar


@dataclass(frozen=True, slots=True)
class Origin:
    """Where a record was read."""

    topic: str = "test"
    partition: int = 0
    offset: int = 0
    timestamp: int | None = None
    """Milliseconds since 1970."""


@dataclass(slots=True)
class Record:
    """One Kafka record. None is null, which differs from empty: a null value is a tombstone."""

    key: bytes | None = None
    value: bytes | None = None
    headers: list[tuple[str, bytes | None]] = field(default_factory=list)
    """In order; names may repeat."""
    topic: str = "test"
    """Where the record is bound. On disk, a change is refused."""
    dropped: bool = False
    """Set it to leave the record out. On disk, that is refused."""
    origin: Origin = Origin()


class RecordError(Exception):
    """Fails one record. A stream offers a retriable one again, as errors.retry.timeout allows."""

    def __init__(self, reason: str, *, retriable: bool = False) -> None:
        super().__init__(reason)
        self.retriable = retriable


def setting(help: str, *, default: Any = dataclasses.MISSING, secret: bool = False) -> Any:
    """Declares a field as a setting: a str, int, float, bool or list[str].

    Its key is the field's name with dots for underscores. Without a default it
    is required. kmend never shows the value of a secret one.
    """
    metadata = {"help": help, "secret": secret}
    if isinstance(default, list):
        return field(default_factory=default.copy, metadata=metadata, kw_only=True)
    return field(default=default, metadata=metadata, kw_only=True)


class Plugin(ABC):
    """Subclass it as a dataclass. The docstring's first line is the plugin's summary.

    Check the settings in __post_init__, and raise ValueError against them.
    """

    plugin_name: ClassVar[str]
    plugin_version: ClassVar[str]

    def __init_subclass__(cls, *, name: str = "", version: str = "") -> None:
        super().__init_subclass__()
        # dataclass(slots=True) makes the class again, without these keywords.
        cls.plugin_name = name or getattr(cls, "plugin_name", cls.__name__)
        cls.plugin_version = version or getattr(cls, "plugin_version", "")

    def open(self) -> None:  # noqa: B027
        """Runs before the first record. Files and connections belong here."""

    def renames_topics(self) -> bool | None:
        """Runs once, after open. True tells a stream that records may get other topics, and None says nothing."""
        return None

    def loaded_data(self) -> bytes | None:
        """Runs once, after open, and returns what that read from outside the settings, such as a file's content.

        kmend gets only a digest, and ends a run whose processes have loaded different things.
        """
        return None

    def wants_secrets(self) -> bool:
        """Says whether take_secrets is to get the secrets by which the run selects records, if it has any."""
        return False

    def take_secrets(self, literals: list[bytes], regexes: list[bytes]) -> None:  # noqa: B027
        """Runs before open. The items are ready to use, and the regexes are in Go's syntax. ValueError refuses them."""

    @abstractmethod
    def mend(self, record: Record) -> None:
        """Changes the record, leaves it alone, or raises RecordError.

        Calls never overlap. The result must depend on the record and the settings
        alone. Any other exception counts as a crash, and ends the run if it repeats.
        """

    def close(self) -> None:  # noqa: B027
        """Runs after the last record."""
