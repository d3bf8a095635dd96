"""What every framework's tools share."""

from pydantic import BaseModel, Field, field_validator


class OutOfStockError(Exception):
    pass


class Order(BaseModel):
    item: str = Field(description="What to buy", pattern=r"^\w+$")
    count: int = Field(1, gt=0)

    @field_validator("item")
    @classmethod
    def is_sold(cls, item: str) -> str:
        if item == "moon":
            raise ValueError("is not for sale")
        return item


def cost(order: Order, discount: int) -> dict[str, int]:
    if order.item == "unicorn":
        raise OutOfStockError(order.item)
    return {"total": 10 * order.count - discount}
