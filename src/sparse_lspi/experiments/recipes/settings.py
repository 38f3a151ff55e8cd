"""Settings as users write them, in a TOML file or on the command line, before they are checked."""

import re
import tomllib
import unicodedata
import zlib
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path
from typing import Any, TypeAlias

import tomli_w
from gymnasium.envs.registration import EnvSpec

from sparse_lspi.data.environments import source_file
from sparse_lspi.data.wrappers import as_text, named
from sparse_lspi.limits import suggestion
from sparse_lspi.storage.archive import PathLike

Settings: TypeAlias = dict[str, Any]

_LARGEST_FILE = 2**20
_PACKAGE = Path(__file__).parents[2]
# A wheel carries copies of the recipes; an editable install has the checkout around it.
_SHIPPED = (
    _PACKAGE / "recipes" if (_PACKAGE / "recipes").is_dir() else _PACKAGE.parents[1] / "agents"
)


def shipped_recipes() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_SHIPPED.glob("*.toml"))}


def read_settings(source: PathLike) -> Settings:
    """The TOML in a file, or in the shipped recipe of this name."""
    path, shipped = Path(source), shipped_recipes()
    if not path.is_file():
        if str(source) not in shipped:
            raise ValueError(f"there is no recipe {str(source)!r}{suggestion(path.stem, shipped)}")
        path = shipped[str(source)]
    if path.stat().st_size > _LARGEST_FILE:
        raise ValueError(f"{path} is over 1 MB, which is too large for a recipe")
    try:
        return tomllib.loads(text := path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not UTF-8 text; save it again as UTF-8") from error
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise ValueError(f"{path} is not valid TOML: {error}{_cause(text, str(error))}") from error


def _cause(text: str, complaint: str) -> str:
    """What the parser's position does not show: the line, and a character that only looks right."""
    if "'\\'" in complaint or "hex value" in complaint:
        return "; write a Windows path in 'single quotes'"
    if not (place := re.search(r"line (\d+), column (\d+)", complaint)):
        return ""
    line = text.split("\n")[int(place[1]) - 1]
    if (found := line[int(place[2]) - 1 :][:1]).isascii() and found.isprintable():
        return f"; the line is {line[:80]!r}"
    name = unicodedata.name(found, "control character").lower()
    return f"; there is a {name} (U+{ord(found):04X}) there, so type it again in plain ASCII"


def as_toml(settings: Settings) -> str:
    """A recipe that runs from any folder, under a header that shows who wrote it."""
    text = tomli_w.dumps(absolute(settings))
    return f"# Written by sparse-lspi {metadata.version('sparse-lspi')} {_stamp(text)}\n{text}"


def is_users_own(path: Path) -> bool:
    """Whether there is a file here that `as_toml` did not write, or that has been edited since."""
    if not path.exists():
        return False
    header, _, text = path.read_text(encoding="utf-8", errors="replace").partition("\n")
    return not header.endswith(_stamp(text))


def _stamp(text: str) -> str:
    return f"(checksum {zlib.crc32(text.encode()):08x})."


def absolute(value: Any, key: str = "") -> Any:
    """A copy of the settings in which each file is named by its absolute path."""
    if key in ("env_kwargs", "test_env_kwargs", "columns", "name", "info"):
        return value
    if key == "wrappers":
        wrappers = map(named, value if isinstance(value, list | tuple) else [value])
        return [as_text(one | {"kind": absolute(one["kind"])}) for one in wrappers]
    if isinstance(value, Mapping):
        return {
            name: absolute(part, key if name == "kind" else name) for name, part in value.items()
        }
    if isinstance(value, list | tuple | range):
        return [absolute(item, key) for item in value]
    if isinstance(value, str | Path):
        if path := source_file(value := str(value)):
            return f"{path.resolve()}:{value.rpartition(':')[2]}"
        if key in ("data", "policy", "baselines") and value != "random" and Path(value).exists():
            return str(Path(value).resolve())
    return value


def assign(settings: Settings, key: str, value: Any) -> None:
    """Sets a dotted key. A bare name on the way, as in `evaluator = "lstd"`, becomes its `kind`."""
    first, _, rest = key.partition(".")
    # What a study's problem sets for itself would otherwise win.
    for problem in settings["envs"] if isinstance(settings.get("envs"), list) else ():
        if isinstance(problem, dict) and first in problem:
            assign(problem, key, value)
    if rest:
        inner = settings.get(first, {})
        inner = dict(inner) if isinstance(inner, dict) else {"kind": inner}
        assign(inner, rest, value)
        value = inner
    settings[first] = value


def parse_value(text: str) -> Any:
    """A value typed on the command line: TOML, `True` or `False`, or else plain text."""
    if text in ("True", "False"):
        return text == "True"
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text


def short_name(source: Any) -> str:
    """What to call an environment, an evaluator, a policy or a data set in a title."""
    if not isinstance(source, str | Path):
        source = source if isinstance(source, type) else getattr(source, "unwrapped", source)
        own = getattr(source, "__name__", type(source).__name__)
        return str(source.spec.id if isinstance(getattr(source, "spec", None), EnvSpec) else own)
    if source_file(text := str(source)):
        return text.rpartition(":")[2]
    return Path(text).resolve().name if Path(text).exists() else text
