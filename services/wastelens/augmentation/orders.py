"""What is asked for, checked alike for a job and for a folder."""

from typing import Literal, Self

from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message
from pydantic import BaseModel, Field, ValidationError, model_validator

from wastelens.learning.formats import DatasetError

MAX_MADE = 1_000_000
_ENUM_PREFIXES = ("AUGMENT_METHOD_", "GAN_OBJECTIVE_", "GAN_NETWORK_")

Method = Literal["classical", "pasted", "gan"]
Objective = Literal["hinge", "wgan_gp", "dcgan", "lsgan", "cgan", "acgan"]


def _plain(value: object) -> object:
    if isinstance(value, list):
        return list(map(_plain, value))
    for prefix in _ENUM_PREFIXES:
        if isinstance(value, str) and value.startswith(prefix):
            return value.removeprefix(prefix).lower()
    return value


class _Order(BaseModel, frozen=True):
    seed: int = Field(0, ge=0)

    @classmethod
    def of(cls, request: Message) -> Self:
        fields = MessageToDict(request, preserving_proto_field_name=True)
        try:
            return cls.model_validate({name: _plain(value) for name, value in fields.items()})
        except ValidationError as error:
            problem = error.errors()[0]
            message = problem["msg"].removeprefix("Value error, ")
            raise DatasetError(": ".join([*map(str, problem["loc"][:1]), message])) from None


class AugmentOrder(_Order, frozen=True):
    methods: tuple[Method, ...] = ("classical",)
    count: int | None = Field(None, ge=1, le=MAX_MADE)
    balance: int | None = Field(None, ge=1, le=MAX_MADE)
    long_side: int = Field(640, ge=64, le=2048)
    backgrounds_version: str = ""
    gan_version: str = ""

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if ("gan" in self.methods) != bool(self.gan_version):
            raise ValueError("the method gan and a GAN from `wastelens train-gan` go together")
        if self.backgrounds_version and "pasted" not in self.methods:
            raise ValueError("backgrounds are for the method pasted")
        return self


class GanOrder(_Order, frozen=True):
    network: Literal["lightweight", "dcgan", "upsampling"] | None = None
    objective: Objective | None = None
    only_class: str = ""
    minutes: float = Field(45, gt=0, le=60 * 24 * 30)
    steps: int | None = Field(None, ge=1)
