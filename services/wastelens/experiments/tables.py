"""An experiment's finished rows, in a file that outlives its checkpoints."""

from pathlib import Path
from typing import Generic, Self, TypeVar

from pydantic import BaseModel

from wastelens.runtime.files import write_atomically
from wastelens.training.errors import TrainingError

Conditions = TypeVar("Conditions", bound=BaseModel)
Row = TypeVar("Row", bound=BaseModel)


class Table(BaseModel, Generic[Conditions, Row]):
    conditions: Conditions
    rows: dict[str, Row] = {}

    @classmethod
    def resumed(cls, path: Path, conditions: Conditions) -> Self:
        if not path.exists():
            return cls(conditions=conditions)
        table = cls.model_validate_json(path.read_bytes())
        if table.conditions != conditions:
            raise TrainingError(f"{path} holds rows under other conditions: {table.conditions}")
        return table

    def save(self, path: Path) -> None:
        write_atomically(path, f"{self.model_dump_json(indent=2)}\n".encode())
