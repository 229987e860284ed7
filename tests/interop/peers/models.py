"""Prints the schemas that Pydantic makes of models with nesting, unions and recursion."""

from __future__ import annotations

import json
from enum import StrEnum
from typing import Annotated, Literal

from pydantic import BaseModel, Field, TypeAdapter


class Priority(StrEnum):
    LOW = "low"
    HIGH = "high"


class Address(BaseModel):
    city: str = Field(min_length=2, description="Where the parcel goes.")
    position: tuple[float, float] | None = None


class Card(BaseModel):
    kind: Literal["card"] = "card"
    number: str = Field(pattern=r"^\d{4}$")
    note: str | None = None


class Invoice(BaseModel):
    kind: Literal["invoice"] = "invoice"
    days: int = Field(gt=0)
    note: str | None = None


class Line(BaseModel):
    sku: str
    count: int = 1


class Order(BaseModel):
    id: int | str
    address: Address
    payment: Annotated[Card | Invoice, Field(discriminator="kind")]
    lines: list[Line] = Field(min_length=1)
    labels: dict[str, int] = {}
    priority: Priority = Priority.LOW
    gift: bool = False


class Tree(BaseModel):
    name: str
    children: list[Tree] = []
    twin: Tree | None = None


schemas = {
    "order": Order.model_json_schema(),
    "tree": Tree.model_json_schema(),
    "payment": TypeAdapter(Card | Invoice).json_schema(),
}
print(json.dumps(schemas, indent=2))
