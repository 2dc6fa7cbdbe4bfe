"""Write a kmend plugin in Python.

A plugin is a dataclass whose fields are its settings. It sees each record as
bytes, and cannot tell whether kmend runs it in flight or on a broker's disk.
Log through the logging module, and keep record content out of logs and errors.
"""

from ._launch import serve
from ._plugin import Origin, Plugin, Record, RecordError, setting

__all__ = ["Origin", "Plugin", "Record", "RecordError", "serve", "setting"]
