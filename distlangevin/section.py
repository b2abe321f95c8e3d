"""How a config table is declared. Validation and the reference docs both come from these declarations."""

from pathlib import Path
from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationInfo


class Section(BaseModel):
    """A table of a config. Where a table has several kinds, each is a subclass that sets `kind`."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, arbitrary_types_allowed=True, defer_build=True
    )

    kind: ClassVar[str]


def key(description: str, default: Any = ..., **limits: Any) -> Any:
    """Declare a config key. It is required unless it has a default."""
    return Field(default, description=description, **limits)


def beside_config(path: Path, info: ValidationInfo) -> Path:
    """Paths in a config are relative to the folder that holds it."""
    folder: Path = (info.context or {}).get("folder", Path.cwd())
    return (folder / path.expanduser()).absolute()


InputFile = Annotated[Path, AfterValidator(beside_config)]
